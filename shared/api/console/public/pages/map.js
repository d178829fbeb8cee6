// Sources, the types they publish, and the channels those reach.

import { allChannels, get } from "../api.js";
import { h, svg } from "../dom.js";
import { count, number, time, words } from "../format.js";
import { download, table } from "../table.js";
import { badge, card, empty, heading, link } from "../ui.js";

/** In pixels. */
const ROW = 42;

/** @type {(type: Api.EventType) => Api.Channel[]} */
const channelsOf = ({ rules }) => [...new Set(rules.flatMap((rule) => rule.channels))];

/** @type {(type: Api.EventType) => HTMLElement} */
const typeLink = ({ source, type }) => link("templates", { source, type }, type);

/** @param {Api.EventType[]} types Those of one source are together. */
function diagram(types) {
  const sources = [...Map.groupBy(types, (type) => type.source)];
  const channels = allChannels().filter((it) =>
    types.some((type) => channelsOf(type).includes(it)),
  );
  const height = ROW * Math.max(types.length, channels.length);
  /** @type {<T>(column: T[], node: T) => number} */
  const level = (column, node) => (height * (column.indexOf(node) + 0.5)) / column.length;
  /** @type {(own: Api.EventType[]) => number} */
  const middle = (own) => (level(types, own[0]) + level(types, own[own.length - 1])) / 2;

  /** @type {(type: Api.EventType, from: number, to: number) => SVGElement} */
  const edge = (type, from, to) =>
    svg("path", { class: type.silent && "silent", d: `M0 ${from}C50 ${from} 50 ${to} 100 ${to}` });
  /** @param {Child} paths */
  const edges = (paths) =>
    svg("svg", { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", height }, paths);
  /** @type {(y: number, name: Child, note?: Child) => HTMLElement} */
  const node = (y, name, note) => {
    const box = h("div", "node", h("span", "clip", name), note);
    box.style.top = `${y}px`;
    return box;
  };

  const into = sources.flatMap(([, own]) =>
    own.map((type) => edge(type, middle(own), level(types, type))),
  );
  const out = types.map((type) =>
    channelsOf(type).map((channel) => edge(type, level(types, type), level(channels, channel))),
  );
  const typeNodes = types.map((type, index) => {
    const note = type.silent ? badge("silent") : h("small", "", number(type.events));
    const box = node(level(types, type), typeLink(type), note);
    for (const name of ["pointerenter", "pointerleave", "focusin", "focusout"]) {
      box.addEventListener(name, () => {
        const isLit = box.matches(":hover, :focus-within");
        for (const path of [into[index], ...out[index]]) path.classList.toggle("lit", isLit);
      });
    }
    return box;
  });
  const sourceNodes = sources.map(([name, own]) =>
    node(middle(own), name, h("small", "", own[0].via.join(", "))),
  );
  const channelNodes = channels.map((channel) => node(level(channels, channel), words(channel)));
  const graph = h(
    "div",
    "map",
    ["Source", "", "Event type", "", "Channel"].map((name) => h("small", "", name)),
    h("div", "", sourceNodes),
    edges(into),
    h("div", "", typeNodes),
    edges(out),
    h("div", "", channelNodes),
  );
  return h("div", "sideways", graph);
}

/** @type {Column<Api.EventType>[]} */
const COLUMNS = [
  ["Type", typeLink],
  ["Source", (it) => it.source],
  ["Channels", (it) => channelsOf(it).map(words).join(", ")],
  ["Events", (it) => number(it.events), "end"],
  ["Sent", (it) => number(it.sentMessages), "end"],
  ["Failed", (it) => number(it.failedMessages), "end"],
  ["Last seen", (it) => [it.silent && badge("silent"), " ", time(it.lastSeenAt) || "Never"], "end"],
];

/** @type {Page} */
export async function map() {
  /** @type {Api.EventType[]} */
  const all = await get("/event-types");
  const types = [...Map.groupBy(all, (type) => type.source).values()].flat();
  const silent = types.filter((type) => type.silent).length;
  const lead = silent
    ? `${count(silent, "type")} did not arrive as often as the catalog expects.`
    : "Where events come from, and where their messages go.";
  return [
    heading("Message map", lead, download("event-types", "/event-types")),
    types.length
      ? [card(null, diagram(types)), card(null, table(COLUMNS, types))]
      : card(null, empty("The catalog has no event types")),
  ];
}
