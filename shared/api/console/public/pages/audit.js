import { prose, time, words } from "../format.js";
import { download, list } from "../table.js";
import { card, empty, heading, link } from "../ui.js";

const PATH = "/notifications/audit";

/** @type {Column<Api.AuditEntry>[]} */
const COLUMNS = [
  ["Action", (it) => words(it.action.replace(/^operator\./, ""))],
  ["Detail", (it) => prose(it.detail), "wide"],
  ["Tenant", (it) => it.tenant ?? "All"],
  ["By key", (it) => it.by && link("audit", { by: it.by }, it.keyName ?? it.by)],
  ["When", (it) => time(it.at), "end"],
];

/** @type {Page} */
export async function audit({ by }) {
  const filter = { operators: true, by };
  return [
    heading(
      "Audit",
      by ? `What key ${by} has done.` : "What operators have done, newest first.",
      by && link("audit", {}, "All keys"),
      download("audit", PATH, filter),
    ),
    card(null, await list(PATH, filter, COLUMNS, empty("Nothing yet"))),
  ];
}
