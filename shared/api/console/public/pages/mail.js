// What the local stack captured in place of sending it.

import { get } from "../api.js";
import { content } from "../content.js";
import { h } from "../dom.js";
import { time, words } from "../format.js";
import { refresh } from "../route.js";
import { button, card, dotted, empty, facts, heading, link, switches } from "../ui.js";

const MOST = 200;

/** @param {Captured} sent */
const opened = (sent) =>
  card(null, [
    facts({
      To: sent.to,
      From: sent.from,
      Sent: link("message", { id: sent.messageId }, time(sent.sentAt)),
    }),
    content(sent),
  ]);

/** @type {Page} */
export async function mail({ tenant }) {
  /** @type {Captured[]} */
  const all = await get("/dev/sent", { last: MOST, tenant: null });
  const captured = all.filter((sent) => !tenant || sent.tenant === tenant).reverse();
  const panel = h("div");
  const entries = switches(
    panel,
    captured.map((sent) => [
      [
        h("strong", "clip", sent.subject ?? sent.text),
        h("small", "clip", dotted(words(sent.channel), sent.to)),
      ],
      () => opened(sent),
    ]),
  );
  const lead = `The local stack keeps email, SMS and push here. The latest ${MOST} are shown.`;
  return [
    heading("Captured mail", lead, button("Refresh", refresh)),
    captured.length
      ? h("div", "browser", h("div", "card index", entries), panel)
      : card(
          null,
          empty("Nothing captured yet", "Publish an event, and its messages appear here."),
        ),
  ];
}
