import { allChannels, get, mayOperate, send } from "../api.js";
import { content } from "../content.js";
import { asking } from "../dialog.js";
import { h } from "../dom.js";
import { prose, time, words } from "../format.js";
import { PROSPECTS } from "../repair.js";
import { go, refresh } from "../route.js";
import { timeline } from "../story.js";
import { download, list } from "../table.js";
import * as ui from "../ui.js";

/** @type {Api.Status[]} */
const STATUSES = ["pending", "sending", "sent", "failed", "skipped", "cancelled"];

/** @type {Column<Api.Message>[]} */
export const MESSAGE_COLUMNS = [
  ["Message to", (it) => ui.link("message", { id: it.id }, it.recipient)],
  ["Status", (it) => ui.badge(it.status)],
  ["Channel", (it) => words(it.channel)],
  ["Type", (it) => it.type],
  ["Event", (it) => ui.whyLink(it.eventId)],
  ["Reason", (it) => it.reasonCode && words(it.reasonCode)],
  ["Updated", (it) => time(it.updatedAt), "end"],
];

/** @type {Page} */
export async function messages({ status, channel, type, recipient, eventId }) {
  const filter = { status, channel, type, recipient, eventId };
  const none = ui.empty("No messages match", "Finished messages are kept for a limited time.");
  const [types, rows] = await Promise.all([
    /** @type {Promise<Api.EventType[]>} */ (get("/event-types")),
    list("/notifications", filter, MESSAGE_COLUMNS, none),
  ]);
  const names = types.map((it) => it.type);
  return [
    ui.heading("Messages", null, download("messages", "/notifications", filter)),
    ui.form(
      "filters",
      (chosen) => go("messages", chosen),
      ui.field("Status", ui.select("status", "Any", STATUSES, status, words)),
      ui.field("Channel", ui.select("channel", "Any", allChannels(), channel, words)),
      ui.field("Type", ui.select("type", "Any", names, type)),
      ui.field("Recipient", h("input", { name: "recipient", value: recipient })),
      ui.field("Event", h("input", { name: "eventId", value: eventId })),
      h("button", "", "Filter"),
    ),
    ui.card(null, rows),
  ];
}

/** @param {Api.Message} message */
function actions({ id, status, recipient }) {
  const force = status === "sent";
  const label = force ? "Send again" : "Attempt now";
  const effect = force
    ? `This was sent already, so ${recipient} gets it twice.`
    : "This passes breakers, rate limits, quiet hours and any pause that you could lift.";
  return [
    status === "pending" &&
      asking({
        label: "Cancel message",
        style: "danger",
        title: "Cancel this message?",
        body: h("p", "", `It will not be sent to ${recipient}.`),
        confirm: "Cancel message",
        run: () => send("POST", `/notifications/${id}/cancel`).then(refresh),
      }),
    ["pending", "failed", "sent"].includes(status) &&
      asking({
        label,
        style: force ? "" : "primary",
        title: `${label}?`,
        body: h("p", "", effect),
        confirm: label,
        run: () => send("POST", `/notifications/${id}/retry`, undefined, { force }).then(refresh),
      }),
  ];
}

/** @param {Api.Message} message */
async function preview({ id, status }) {
  /** @type {Api.Forecast} */
  const forecast = await get(`/notifications/${id}/preview`);
  const verdict = `If attempted now, it ${PROSPECTS[forecast.outcome]}. ${forecast.reason ?? ""}`;
  const isNews = status !== "sent" || forecast.outcome !== "send";
  return [
    isNews && h("p", `notice ${ui.toneOf(forecast.outcome)}`, prose(verdict)),
    (forecast.text || forecast.html) && content(forecast),
  ];
}

/** @type {Page} */
export async function message({ id = "" }) {
  /** @type {[Api.Message, Api.Story]} */
  const [it, story] = await Promise.all([
    get(`/notifications/${encodeURIComponent(id)}`),
    get("/why", { id }),
  ]);
  const told = story.events.flatMap((event) => event.messages).find((other) => other.id === it.id);
  return [
    ui.heading(
      [`${words(it.channel)} to `, h("span", "", it.recipient), " ", ui.badge(it.status)],
      prose(it.reason),
      mayOperate() && actions(it),
    ),
    ui.card(null, [
      ui.facts({
        Recipient: ui.link("recipient", { id: it.recipient, of: it.tenant }, it.recipient),
        Event: ui.whyLink(it.eventId),
        Type: it.type,
        Rule: it.rule,
        Tenant: it.tenant,
        Created: time(it.createdAt),
      }),
      told && timeline(told),
    ]),
    ui.card(ui.noted("Preview", "With today's templates"), ui.later(preview(it))),
  ];
}
