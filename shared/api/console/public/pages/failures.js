// Failed messages and dead letters, grouped by cause.

import { get } from "../api.js";
import { h } from "../dom.js";
import { number, prose, time, words } from "../format.js";
import { href } from "../route.js";
import { download } from "../table.js";
import { card, dotted, empty, heading } from "../ui.js";

export const MESSAGES = {
  name: "messages",
  noun: "failed message",
  path: "/notifications/failed",
  verb: "retry",
};
export const LETTERS = {
  name: "letters",
  noun: "dead letter",
  path: "/dead-letters",
  verb: "replay",
};

/** @typedef {typeof MESSAGES} Kind */

/** @param {Kind} kind @param {Query} [filter] */
export async function causesOf(kind, filter) {
  /** @type {Api.Causes} */
  const { causes, complete } = await get(`${kind.path}/causes`, filter);
  return { kind, complete, causes: causes.map((cause) => ({ ...cause, kind })) };
}

/** @param {(Api.FailureCause & {kind: Kind})[]} causes */
export function causeList(causes) {
  const items = causes.map(({ kind, reason, type, channel, count, detail, lastAt }) => {
    const about = dotted(type, channel ? words(channel) : "Dead letter");
    const row = h(
      "a",
      { href: href("cause", { kind: kind.name, reason, type, channel }) },
      h("b", "", number(count)),
      h(
        "div",
        "",
        h("p", "clip", h("strong", "", words(reason)), " ", h("span", "muted", about)),
        h("p", "clip muted", prose(detail)),
      ),
      time(lastAt),
    );
    return h("li", "", row);
  });
  return h("ul", "causes", items);
}

/** @type {Page} */
export async function failures() {
  const groups = await Promise.all([causesOf(MESSAGES), causesOf(LETTERS)]);
  return [
    heading("Failures", "Grouped by cause. Open one to see what a repair would do."),
    groups.map(({ kind, causes, complete }) =>
      card(
        `${words(kind.noun)}s`,
        [
          causes.length ? causeList(causes) : empty(`No ${kind.noun}s`),
          !complete && h("footer", "muted", "Only the newest 5,000 are counted."),
        ],
        causes.length > 0 && download(`${kind.noun.replace(" ", "-")}s`, kind.path),
      ),
    ),
  ];
}
