// One dead letter: its history, its text, and its correction.

import { get, mayOperate, send } from "../api.js";
import { asking } from "../dialog.js";
import { h } from "../dom.js";
import { prose, words } from "../format.js";
import { discard, dryRun } from "../repair.js";
import { refresh } from "../route.js";
import { timeline } from "../story.js";
import { badge, card, facts, field, heading, whyLink } from "../ui.js";
import { LETTERS } from "./failures.js";

/** @param {Api.DeadLetter} letter */
function correct({ id, body, correction }) {
  const text = h("textarea", { name: "text", rows: 14, spellcheck: "false" }, correction ?? body);
  return asking({
    label: "Correct",
    title: "Correct this dead letter",
    body: [
      h("p", "muted", "A replay takes this text. The original is kept."),
      field("Corrected text", text),
    ],
    confirm: "Save correction",
    run: ({ text = "" }) => send("PUT", `/dead-letters/${id}/correction`, text).then(refresh),
  });
}

/** @type {Page} */
export async function letter({ id = "" }, signal) {
  /** @type {[Api.DeadLetter, Api.Story]} */
  const [it, story] = await Promise.all([
    get(`/dead-letters/${encodeURIComponent(id)}`),
    get("/why", { id }),
  ]);
  const told = story.deadLetters.find((other) => other.id === it.id);
  const [selection, mayRepair] = [{ ids: [it.id] }, it.status === "open" && mayOperate()];
  return [
    heading(
      ["Dead letter ", badge(it.status)],
      prose(it.detail),
      mayRepair && [correct(it), discard(selection, 1)],
    ),
    card(null, [
      facts({
        Reason: words(it.reason),
        Event: whyLink(it.eventId),
        Type: it.type,
        Source: it.source,
        Tenant: it.tenant,
      }),
      told && timeline(told),
    ]),
    mayRepair && dryRun(LETTERS, selection, it.reason, signal),
    it.correction && card("Correction", h("pre", "", it.correction)),
    card("As received", h("pre", "", it.body)),
  ];
}
