// One cause: what it holds, and its repair.

import { mayOperate, pageOf } from "../api.js";
import { count, prose, time, words } from "../format.js";
import { discard, dryRun } from "../repair.js";
import { scoped } from "../route.js";
import { download, list, table } from "../table.js";
import { card, empty, facts, heading, later, link, whyLink } from "../ui.js";
import { causesOf, LETTERS, MESSAGES } from "./failures.js";
import { MESSAGE_COLUMNS } from "./messages.js";

/** The most that one request may name. */
const MOST_IDS = 500;

/** @type {Column<Api.DeadLetter>[]} */
const LETTER_COLUMNS = [
  ["Received", (it) => link("letter", { id: it.id }, time(it.createdAt))],
  ["Event", (it) => whyLink(it.eventId)],
  ["Tenant", (it) => it.tenant],
  ["Detail", (it) => prose(it.detail), "wide"],
];

/** No filter selects the dead letters that have no type, so those go by id. @param {Query} filter */
async function untyped(filter) {
  /** @type {Api.DeadLetter[]} */
  const letters = [];
  let url = scoped(LETTERS.path, { ...filter, take: MOST_IDS });
  while (url && letters.length < MOST_IDS) {
    /** @type {{rows: Api.DeadLetter[], next?: string}} */
    const { rows, next } = await pageOf(url);
    letters.push(...rows.filter((letter) => !letter.type));
    url = next ?? "";
  }
  return letters.slice(0, MOST_IDS);
}

/** @type {Page} */
export async function cause({ kind: name, reason = "", type, channel }, signal) {
  const kind = name === LETTERS.name ? LETTERS : MESSAGES;
  const { causes, complete } = await causesOf(kind, { reason, type, channel });
  const group = causes.find(
    (it) =>
      it.reason === reason &&
      (it.type ?? undefined) === type &&
      (it.channel ?? undefined) === channel,
  );
  if (!group) {
    const back = link("failures", {}, "See what else has failed");
    return [heading(words(reason)), card(null, empty("Nothing is left with this cause", back))];
  }
  // The times keep out whatever fails after the dry run.
  const filter = { reason, type, channel, since: group.firstAt, until: group.lastAt };
  const letters = kind === LETTERS && !type ? await untyped(filter) : null;
  const selection = letters ? { ids: letters.map(({ id }) => id) } : filter;
  const size = letters?.length ?? group.count;

  const members = () => {
    if (letters) return table(LETTER_COLUMNS, letters);
    if (kind === LETTERS) return later(list(kind.path, filter, LETTER_COLUMNS, null));
    return later(list(kind.path, filter, MESSAGE_COLUMNS, null));
  };
  const isPart = !complete || size < group.count;
  return [
    heading(
      words(reason),
      `${count(size, kind.noun)}${isPart ? ", the newest. Repair these to reach the rest." : ""}`,
      !letters && download(reason, kind.path, filter),
      kind === LETTERS && mayOperate() && discard(selection, size),
    ),
    card(null, [
      facts({
        Type: type,
        Channel: channel && words(channel),
        First: time(group.firstAt),
        Latest: time(group.lastAt),
        "Latest error": prose(group.detail),
      }),
    ]),
    mayOperate()
      ? dryRun(kind, selection, reason, signal)
      : card(`${words(kind.noun)}s`, members(), "Repairs need the operate role"),
  ];
}
