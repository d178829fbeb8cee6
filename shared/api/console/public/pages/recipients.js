import { get, mayOperate, send, session, tolerate } from "../api.js";
import { asking } from "../dialog.js";
import { h } from "../dom.js";
import { time, words } from "../format.js";
import { go, refresh } from "../route.js";
import { download, list, table } from "../table.js";
import { badge, card, dotted, empty, facts, field, form, heading, link } from "../ui.js";
import { MESSAGE_COLUMNS } from "./messages.js";

/** @type {Page} */
export async function recipients() {
  /** @type {Column<Api.StoredRecipient>[]} */
  const columns = [
    ["Id", (it) => link("recipient", { id: it.id, of: it.tenant }, it.id)],
    ["Name", (it) => it.name],
    ["Email", (it) => it.email],
    ["Phone", (it) => it.phone],
    ["Tenant", (it) => it.tenant],
    ["Added", (it) => time(it.createdAt), "end"],
  ];
  const none = empty("No stored recipients", "People whom events name inline can be looked up.");
  return [
    heading(
      "Recipients",
      null,
      link("suppressions", {}, "Suppressed addresses"),
      download("recipients", "/recipients"),
    ),
    form(
      "filters",
      (query) => go("recipient", query),
      field("Recipient id", h("input", { name: "id", required: true })),
      h("button", "", "Look up"),
    ),
    card(null, await list("/recipients", {}, columns, none)),
  ];
}

/** @param {Record<string, Record<string, boolean>>} preferences */
function choices(preferences) {
  const rows = Object.entries(preferences).flatMap(([category, channels]) =>
    Object.entries(channels).map(([channel, isWanted]) => ({ category, channel, isWanted })),
  );
  if (rows.length === 0) return empty("No choices made", "The defaults apply.");
  /** @type {Column<typeof rows[number]>[]} */
  const columns = [
    ["Category", (it) => (it.category === "*" ? "All that is optional" : it.category)],
    ["Channel", (it) => (it.channel === "*" ? "Any" : words(it.channel))],
    ["Choice", (it) => (it.isWanted ? badge("send", "Opted in") : badge("skip", "Opted out"))],
  ];
  return table(columns, rows);
}

/** @type {Page} */
export async function recipient({ id = "", of, tenant: chosen }) {
  const tenant = of ?? chosen ?? session?.tenant ?? "default";
  const path = `/recipients/${encodeURIComponent(id)}`;
  /** @type {[Maybe<Api.StoredRecipient>, Record<string, Record<string, boolean>>, Child]} */
  const [it, preferences, messages] = await Promise.all([
    get(path, { tenant }).catch(tolerate(404)),
    get(`${path}/preferences`, { tenant }),
    list("/notifications", { recipient: id, tenant }, MESSAGE_COLUMNS, empty("No messages")),
  ]);
  const quiet = it?.quietHours;
  const details = it
    ? facts({
        Name: it.name,
        Email: it.email,
        Phone: it.phone,
        Webhook: it.webhookUrl,
        Slack: it.slackUrl,
        Push: it.pushEndpoint,
        Locale: it.locale,
        "Time zone": it.timeZone,
        "Quiet hours": quiet && dotted(`${quiet.from} to ${quiet.to}`, quiet.days?.join(", ")),
        Data: it.data && h("code", "", JSON.stringify(it.data)),
        Added: time(it.createdAt),
      })
    : empty("Not stored", "Events have to carry their addresses.");
  return [
    heading(id, `Recipient of tenant ${tenant}`, link("search", { id }, "Timeline")),
    h("div", "split even", card("Details", details), card("Preferences", choices(preferences))),
    card("Messages", messages),
  ];
}

/** @param {Api.Suppression} entry */
const lift = ({ id, address, tenant }) =>
  asking({
    label: "Lift",
    title: "Send to this address again?",
    body: h("p", "", address),
    confirm: "Lift",
    run: () => send("DELETE", `/suppressions/${id}`, undefined, { tenant }).then(refresh),
  });

/** @type {Page} */
export async function suppressions() {
  /** @type {Column<Api.Suppression>[]} */
  const columns = [
    ["Address", (it) => it.address ?? "Erased"],
    ["Cause", (it) => words(it.cause)],
    ["Detail", (it) => it.detail, "wide"],
    ["Tenant", (it) => it.tenant ?? "All"],
    ["Since", (it) => time(it.createdAt)],
    ["Action", (it) => mayOperate() && (it.tenant || !session?.tenant) && lift(it), "end"],
  ];
  const lead = "Nothing is sent to these: bounces, complaints, and endpoints that are gone.";
  return [
    heading("Suppressed addresses", lead, download("suppressions", "/suppressions")),
    card(null, await list("/suppressions", {}, columns, empty("No address is suppressed"))),
  ];
}
