// Repairs: a dry run first, and then a job over the same selection.

import { send } from "./api.js";
import { asking } from "./dialog.js";
import { fill, h } from "./dom.js";
import { count, number, prose, words } from "./format.js";
import { go } from "./route.js";
import { table } from "./table.js";
import {
  badge,
  card,
  dotted,
  empty,
  later,
  link,
  loading,
  noted,
  switches,
  toneOf,
  whyLink,
} from "./ui.js";

/** @import { Kind } from "./pages/failures.js" */

/** @type {Record<Api.Prospect, string>} */
export const PROSPECTS = {
  send: "would be sent",
  wait: "would be sent later",
  skip: "would be skipped",
  fail: "would fail",
  refuse: "would be refused again",
  close: "would be closed",
  keep: "would be kept",
};

/** @type {Column<Api.Forecast>[]} */
const COLUMNS = [
  [
    "For",
    ({ deadLetterId, messageId, recipient }) =>
      deadLetterId
        ? link("letter", { id: deadLetterId }, recipient ?? "Dead letter")
        : link("message", { id: messageId }, recipient),
  ],
  ["Outcome", (it) => badge(it.outcome)],
  ["Channel", (it) => it.channel && words(it.channel)],
  ["Event", (it) => whyLink(it.eventId)],
  [
    "Content or reason",
    (it) => prose(it.reason) ?? dotted(it.subject, it.text && h("span", "muted", it.text)),
    "wide",
  ],
];

/** @type {(rows: Api.Forecast[]) => number} */
const total = (rows) => rows.reduce((sum, row) => sum + row.count, 0);

/** @type {(path: string, selection: object) => Promise<void>} */
async function start(path, selection) {
  /** @type {Api.Repair} */
  const { job } = await send("POST", path, selection);
  go("job", { id: job?.id });
}

/** @type {(kind: Kind, selection: object, reason: string, signal: AbortSignal) => HTMLElement} */
export function dryRun(kind, selected, reason, signal) {
  const [path, verb] = [`${kind.path}/${kind.verb}`, words(kind.verb)];
  const force = reason === "too_old";
  const selection = force ? { ...selected, force } : selected;
  const [progress, action] = [loading("Working out who would get what…"), h("div")];

  async function rehearse() {
    /** @type {Api.Forecast[]} */
    const rows = [];
    let [matched, after] = [0, /** @type {Maybe<string>} */ (null)];
    do {
      /** @type {Api.Repair} */
      const part = await send("POST", path, { ...selection, dryRun: true, after });
      rows.push(...part.preview);
      [matched, after] = [matched + part.matched, part.next];
      fill(progress, `Working out who would get what… ${number(matched)} so far`);
    } while (after && !signal.aborted);
    if (matched === 0) return empty("Nothing is left to repair");

    const groups = Object.entries(PROSPECTS)
      .map(([outcome, label]) => ({
        outcome,
        label,
        of: rows.filter((r) => r.outcome === outcome),
      }))
      .filter(({ of }) => of.length > 0);
    const tallies = groups.map(({ of, label }) => h("li", "", `${number(total(of))} ${label}`));
    const warning = "These are too old to be checked for repeats, so some may be sent twice.";
    const label = `${verb} ${count(matched, kind.noun)}`;
    const repair = asking({
      label,
      style: "primary",
      title: `${label}?`,
      body: [
        h("ul", "tallies", tallies),
        h("p", "muted", "This starts a job, which you can watch and stop."),
        force && h("p", "notice waiting", warning),
      ],
      confirm: verb,
      run: () => start(path, selection),
    });
    fill(action, repair);

    // The exceptions come first: they are what an operator is checking for.
    const everything = groups.toReversed().flatMap(({ of }) => of);
    const whole = { outcome: "", label: "in all", of: everything };
    const views = groups.length > 1 ? [whole, ...groups] : groups;
    const panel = h("div");
    const tiles = switches(
      panel,
      views.map(({ outcome, label, of }) => [
        [h("b", toneOf(outcome), number(total(of))), ` ${label}`],
        () => table(COLUMNS, of),
      ]),
    );
    const advice = "To get a dead letter accepted, fix the catalog or correct its text.";
    const isRefused = rows.some(({ outcome }) => outcome === "refuse");
    return [h("div", "tiles", tiles), panel, isRefused && h("footer", "muted", advice)];
  }
  return card(
    noted("Dry run", "Nothing has been sent or changed"),
    later(rehearse(), progress),
    action,
  );
}

/** @type {(selection: object, size: number) => HTMLElement} */
export const discard = (selection, size) =>
  asking({
    label: "Discard",
    style: "danger",
    title: `Discard ${count(size, "dead letter")}?`,
    body: h("p", "", "Nobody is notified, and what is discarded cannot be replayed."),
    confirm: "Discard",
    run: () => start("/dead-letters/discard", selection),
  });
