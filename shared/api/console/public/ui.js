// The pieces that pages are made of.

import { fill, h } from "./dom.js";
import { capital, prose, words } from "./format.js";
import { href } from "./route.js";

const TONES = {
  good: ["sent", "send", "done", "replayed", "healthy"],
  waiting: ["pending", "sending", "wait", "running", "silent", "skip"],
  bad: ["failed", "fail", "refuse", "open"],
};

/** @type {(status: string) => string} */
export const toneOf = (status) =>
  Object.entries(TONES).find(([, statuses]) => statuses.includes(status))?.[0] ?? "plain";

/** @type {(status: string, label?: string) => HTMLElement} */
export const badge = (status, label = words(status)) => h("span", `badge ${toneOf(status)}`, label);

/** @type {(page: string, query: Query, ...label: Child[]) => HTMLElement} */
export const link = (page, query, ...label) => h("a", { href: href(page, query) }, label);

/** To the story of an event or a person. @type {(id: Maybe<string>) => Child} */
export const whyLink = (id) => id && link("search", { id }, id);

/** @type {(...parts: Child[]) => Child} */
export const dotted = (...parts) =>
  parts.filter(Boolean).map((part, index) => [index > 0 && " · ", h("span", "", part)]);

/** @type {(title: Child, lead?: Child, ...actions: Child[]) => HTMLElement} */
export const heading = (title, lead, ...actions) =>
  h(
    "header",
    "heading",
    h("div", "", h("h1", { tabindex: -1 }, title), lead && h("p", "muted", lead)),
    h("div", "actions", actions),
  );

/** @type {(title: Child, body: Child, ...actions: Child[]) => HTMLElement} */
export const card = (title, body, ...actions) =>
  h(
    "section",
    "card",
    title && h("header", "", h("h2", "", title), h("div", "actions", actions)),
    body,
  );

/** A title with a remark. @type {(title: string, note: Child) => Child} */
export const noted = (title, note) => [`${title} `, h("span", "muted", note)];

/** @type {(title: string, hint?: Child) => HTMLElement} */
export const empty = (title, hint) =>
  h("div", "empty", h("strong", "", title), hint && h("p", "muted", hint));

/** @type {(label?: string) => HTMLElement} */
export const loading = (label = "Loading…") =>
  h("p", { class: "loading muted", role: "status" }, label);

/** @type {(error: unknown) => HTMLElement} */
export function problem(error) {
  const text = error instanceof Error ? error.message : String(error);
  return h("p", { class: "notice bad", role: "alert" }, prose(capital(text)));
}

/** A part of a page that may come later, or fail, on its own. @type {(work: Promise<Child>, waiting?: Child) => HTMLElement} */
export function later(work, waiting = loading()) {
  const slot = h("div", "", waiting);
  work.catch(problem).then((content) => fill(slot, content));
  return slot;
}

/** Leaves out what has no value. @type {(entries: Record<string, Child>) => HTMLElement} */
export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value || value === 0);
  const pairs = known.map(([name, value]) => h("div", "", h("dt", "", name), h("dd", "", value)));
  return h("dl", "facts", pairs);
}

/** @type {(label: string, control: HTMLElement) => HTMLElement} */
export const field = (label, control) => h("label", "field", h("span", "", label), control);

/** @type {(name: string, none: string, values: string[], chosen?: string, label?: (value: string) => string) => HTMLSelectElement} */
export function select(name, none, values, chosen, label = String) {
  const options = [...new Set(chosen ? [...values, chosen] : values)].map((value) =>
    h("option", { value, selected: value === chosen }, label(value)),
  );
  return h("select", { name }, h("option", { value: "" }, none), options);
}

/** `submit` gets the fields that are filled in. @type {(style: string, submit: (values: Record<string, string>) => unknown, ...children: Child[]) => HTMLFormElement} */
export function form(style, submit, ...children) {
  const element = h("form", style, children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const filled = [...new FormData(element)].filter(([, value]) => value);
    submit(Object.fromEntries(filled.map(([name, value]) => [name, String(value)])));
  });
  return element;
}

/** @type {(label: Child, onclick: () => unknown, style?: string) => HTMLButtonElement} */
export const button = (label, onclick, style) =>
  h("button", { type: "button", class: style, onclick }, label);

/**
 * Buttons that choose what `panel` shows.
 * @type {(panel: HTMLElement, views: [label: Child, view: () => Child][], first?: number) => HTMLElement[]}
 */
export function switches(panel, views, first = 0) {
  const buttons = views.map(([label, view], chosen) =>
    button(label, () => {
      for (const [index, it] of buttons.entries()) it.ariaPressed = String(index === chosen);
      fill(panel, view());
    }),
  );
  buttons[first]?.click();
  return buttons;
}
