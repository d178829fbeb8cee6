import { get } from "../api.js";
import { content } from "../content.js";
import { h } from "../dom.js";
import { prose, words } from "../format.js";
import { href } from "../route.js";
import { card, dotted, empty, heading, later, noted, switches } from "../ui.js";

/** @typedef {{source: string, type: string, example?: string}} Choice */

/** @param {Choice} choice */
async function rendered(choice) {
  if (!choice.example) {
    const hint = prose("Put an event in this type's `examples` folder to see what it would say.");
    return card(null, empty("No example to render", hint));
  }
  /** @type {Api.Preview[]} */
  const previews = await get("/previews", choice);
  if (previews.length === 0) return card(null, empty("No rule applies to this example"));
  const cards = previews.map((it) =>
    card(noted(words(it.channel), dotted(it.rule, it.locale)), content(it)),
  );
  return h("div", "stack", cards);
}

/** @type {Page} */
export async function templates(params, signal) {
  /** @type {Api.EventType[]} */
  const types = await get("/event-types");
  /** @type {Choice[]} */
  const choices = types.flatMap(({ source, type, examples }) =>
    (examples.length ? examples : [undefined]).map((example) => ({ source, type, example })),
  );
  const ofType = choices.filter((it) => it.source === params.source && it.type === params.type);
  const chosen = ofType.find((it) => it.example === params.example) ?? ofType[0] ?? choices[0];
  const panel = h("div");
  /** @param {Choice} choice */
  const show = (choice) => {
    if (!signal.aborted) history.replaceState(null, "", href("templates", choice));
    return later(rendered(choice));
  };
  const entries = switches(
    panel,
    choices.map((it) => [
      [h("strong", "clip", it.type), h("small", "clip", it.example ?? "No example")],
      () => show(it),
    ]),
    choices.indexOf(chosen),
  );
  return [
    heading("Templates", "The catalog's examples, on each channel and in each locale."),
    chosen
      ? h("div", "browser", h("div", "card index", entries), panel)
      : card(null, empty("The catalog has no event types")),
  ];
}
