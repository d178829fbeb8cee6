import { allChannels, get, mayOperate, send, session } from "../api.js";
import { asking } from "../dialog.js";
import { h } from "../dom.js";
import { prose, time, words } from "../format.js";
import { go, refresh } from "../route.js";
import { list } from "../table.js";
import { card, empty, field, heading, select } from "../ui.js";

/** @type {(types: string[], tenant: Maybe<string>) => HTMLElement} */
const pause = (types, tenant) =>
  asking({
    label: "Pause messages",
    style: "primary",
    title: `Pause messages of ${tenant ? `tenant ${tenant}` : "all tenants"}`,
    body: [
      field("Type", select("type", "Every type", types)),
      field("Channel", select("channel", "Every channel", allChannels(), undefined, words)),
      field("Note, for whoever finds it", h("input", { name: "note" })),
    ],
    confirm: "Pause",
    run: (scope) => send("POST", "/pauses", scope).then(refresh),
  });

/** @param {Api.Pause} pause */
const resume = ({ tenant, type, channel, holds }) =>
  asking({
    label: "Resume",
    title: "Lift this pause?",
    body: h("p", "", prose(`It holds ${holds}. A job wakes those that are waiting.`)),
    confirm: "Resume",
    run: async () => {
      // The pause's own tenant, which may be none, and not the chosen one.
      /** @type {Api.Job} */
      const job = await send("POST", "/pauses/resume", { type, channel }, { tenant });
      go("job", { id: job.id, ...(!tenant && { tenant }) });
    },
  });

/** @type {Page} */
export async function pauses({ tenant }) {
  /** @type {Column<Api.Pause>[]} */
  const columns = [
    ["Holds", (it) => prose(it.holds), "wide"],
    ["Note", (it) => it.note, "wide"],
    ["By key", (it) => it.by],
    ["Since", (it) => time(it.pausedAt)],
    ["Action", (it) => mayOperate() && (it.tenant || !session?.tenant) && resume(it), "end"],
  ];
  const [types, rows] = await Promise.all([
    /** @type {Promise<Api.EventType[]>} */ (get("/event-types")),
    list("/pauses", {}, columns, empty("Nothing is paused")),
  ]);
  const names = types.map((it) => it.type);
  const lead = "A pause holds messages back. Events are still taken in, and nothing is lost.";
  return [
    heading("Pauses", lead, mayOperate() && pause(names, session?.tenant ?? tenant)),
    card(null, rows),
  ];
}
