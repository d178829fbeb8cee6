// Tables: of rows at hand, and of a list that the API pages.

import { csv, pageOf } from "./api.js";
import { fill, h } from "./dom.js";
import { scoped } from "./route.js";
import { button, problem } from "./ui.js";

const PAGE = 50;

/**
 * `more` gives the next rows, and whether they are the last.
 * @type {<Row>(columns: Column<Row>[], rows: Row[], more?: () => Promise<[Row[], boolean]>) => HTMLElement}
 */
function growing(columns, rows, more) {
  /** @param {typeof rows[number]} row */
  const line = (row) =>
    h(
      "tr",
      "",
      columns.map(([name, cell, style]) =>
        h("td", { class: style, "data-label": name }, h("div", "", cell(row))),
      ),
    );
  const names = columns.map(([name, , style]) => h("th", { class: style, scope: "col" }, name));
  const body = h("tbody", "", rows.map(line));
  const footer = h("footer");
  const extend = button("Show more", async () => {
    extend.disabled = true;
    try {
      const [added, isAll] = (await more?.()) ?? [[], true];
      const lines = added.map(line);
      body.append(...lines);
      fill(footer, !isAll && extend);
      lines[0]?.querySelector("a")?.focus();
    } catch (error) {
      fill(footer, problem(error), extend);
    }
    extend.disabled = false;
  });
  const whole = h("table", "", h("thead", "", h("tr", "", names)), body);
  return h("div", "table", whole, fill(footer, more && extend));
}

/** @type {<Row>(columns: Column<Row>[], rows: Row[]) => HTMLElement} */
export function table(columns, rows) {
  const rest = rows.slice(PAGE);
  /** @returns {Promise<[typeof rows, boolean]>} */
  const more = async () => [rest.splice(0, PAGE), rest.length === 0];
  return growing(columns, rows.slice(0, PAGE), rest.length ? more : undefined);
}

/** @type {<Row>(path: string, query: Query, columns: Column<Row>[], none: Child) => Promise<Child>} */
export async function list(path, query, columns, none) {
  let page = await pageOf(scoped(path, { ...query, take: PAGE }));
  /** @returns {Promise<[typeof page.rows, boolean]>} */
  const more = async () => {
    page = await pageOf(page.next ?? "");
    return [page.rows, !page.next];
  };
  return page.rows.length ? growing(columns, page.rows, page.next ? more : undefined) : none;
}

/** @type {(name: string, path: string, query?: Query) => HTMLElement} */
export function download(name, path, query) {
  const outcome = h("span");
  const start = button("Download CSV", async () => {
    start.disabled = true;
    try {
      const url = URL.createObjectURL(await csv(path, query));
      h("a", { href: url, download: `${name}.csv` }).click();
      URL.revokeObjectURL(url);
      fill(outcome);
    } catch (error) {
      fill(outcome, problem(error));
    }
    start.disabled = false;
  });
  return h("span", "actions", outcome, start);
}
