import { h, svg } from "./dom.js";
import { number, sum, words } from "./format.js";

const DAY = 86_400_000;
const [TOP, HEIGHT] = [10, 160];
const SERIES = /** @type {const} */ (["sent", "failed", "skipped"]);
const DATE = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

/** A day's `failed` is negative when more were retried than failed. @type {(row: Maybe<Api.StatsRow>) => number[]} */
const stackOf = (row) => SERIES.map((name) => Math.max(0, row?.[name] ?? 0));

/** @type {(row: Maybe<Api.StatsRow>) => number} */
const totalOf = (row) => sum(stackOf(row), (value) => value);

/** @type {(row: Maybe<Api.StatsRow>) => string} */
const describe = (row) => SERIES.map((name) => `${number(row?.[name] ?? 0)} ${name}`).join(", ");

export const legend = () =>
  h(
    "ul",
    "legend",
    SERIES.map((name) => h("li", name, words(name))),
  );

/** A column a day: two weeks, or as far back as `rows` go. @type {(rows: Api.StatsRow[], today: Maybe<string>) => HTMLElement} */
export function daily(rows, today) {
  const byDay = new Map(rows.map((row) => [Date.parse(row.date ?? ""), row]));
  const last = Math.max(...byDay.keys(), today ? Date.parse(today.slice(0, 10)) : 0);
  const length = Math.max(14, (last - Math.min(...byDay.keys())) / DAY + 1);
  const most = Math.max(4, ...rows.map(totalOf));
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = Math.ceil(most / 4 / unit) * unit;
  /** @param {number} value */
  const y = (value) => TOP + HEIGHT * (1 - value / (4 * step));
  /** @param {number} days */
  const x = (days) => `${(100 * days) / length}%`;

  const grid = [0, 1, 2, 3, 4].map((line) => {
    const level = y(line * step);
    const label = (line * step).toLocaleString("en", { notation: "compact" });
    return [
      svg("line", { x1: 0, x2: "100%", y1: level, y2: level }),
      svg("text", { x: -8, y: level + 4, "text-anchor": "end" }, label),
    ];
  });
  const columns = Array.from({ length }, (_, index) => {
    const age = length - 1 - index;
    const [date, row] = [DATE.format(last - age * DAY), byDay.get(last - age * DAY)];
    let below = 0;
    const parts = stackOf(row).map((value, series) => {
      below += value;
      const shape = { x: x(index + 0.18), width: x(0.64), y: y(below), height: y(0) - y(value) };
      return svg("rect", { class: SERIES[series], ...shape, rx: 1.5 });
    });
    return svg(
      "g",
      { role: "img" },
      svg("title", {}, `${date}: ${describe(row)}`),
      svg("rect", { class: "day", x: x(index), width: x(1), y: TOP, height: HEIGHT }),
      parts,
      age % Math.ceil(length / 5) === 0 &&
        svg("text", { x: x(index + 0.5), y: y(0) + 20, "text-anchor": "middle" }, date),
    );
  });
  return h("div", "chart", svg("svg", { width: "100%", height: y(0) + 26 }, grid, columns));
}

/** A bar a channel, the busiest first. @param {Api.StatsRow[]} rows */
export function byChannel(rows) {
  const sorted = rows.filter(totalOf).sort((a, b) => totalOf(b) - totalOf(a));
  /** @param {number} value */
  const share = (value) => `${(100 * value) / totalOf(sorted[0])}%`;
  const bars = sorted.map((row) => {
    let before = 0;
    const parts = stackOf(row).map((value, series) => {
      const x = share(before);
      before += value;
      return svg("rect", { class: SERIES[series], x, width: share(value), height: 8 });
    });
    return h(
      "li",
      "",
      h("span", "", words(row.channel ?? "")),
      h("span", "muted", number(totalOf(row))),
      svg("svg", { role: "img", height: 8 }, svg("title", {}, describe(row)), parts),
    );
  });
  return h("ul", "bars", bars);
}
