// Signs in, and shows the page that the address names.

import { resumeSession, session } from "./api.js";
import { fill, h } from "./dom.js";
import { askForKey } from "./pages/sign-in.js";
import { here, refresh } from "./route.js";
import { shell } from "./shell.js";
import { button, heading, link, loading, problem } from "./ui.js";

/**
 * Each page, with its section and its file. A file is fetched when it is first needed: deployed, every
 * fetch at once would take a function instance of its own.
 * @type {Record<string, [string, string]>}
 */
const PAGES = {
  overview: ["overview", "overview"],
  search: ["search", "search"],
  failures: ["failures", "failures"],
  cause: ["failures", "cause"],
  letter: ["failures", "letter"],
  messages: ["messages", "messages"],
  message: ["messages", "messages"],
  recipients: ["recipients", "recipients"],
  recipient: ["recipients", "recipients"],
  suppressions: ["recipients", "recipients"],
  map: ["map", "map"],
  templates: ["templates", "templates"],
  mail: ["mail", "mail"],
  jobs: ["jobs", "jobs"],
  job: ["jobs", "jobs"],
  pauses: ["pauses", "pauses"],
  audit: ["audit", "audit"],
};

/** @type {Page} */
const missing = async () => heading("No such page", link("overview", {}, "Go to the overview"));

/** @param {unknown} error */
const broken = (error) => [
  heading("This page could not be loaded", null, button("Try again", refresh)),
  problem(error),
];

async function start() {
  await resumeSession();
  if (!session) await askForKey();
  const main = h("main", { tabindex: -1 });
  const follow = await shell(main);
  let visit = new AbortController();

  /** @param {Event} [navigation] */
  async function show(navigation) {
    visit.abort();
    visit = new AbortController();
    const [{ signal }, { page, params }] = [visit, here()];
    const [section, file] = Object.hasOwn(PAGES, page) ? PAGES[page] : ["overview"];
    document.querySelector("dialog")?.close();
    follow(section);
    fill(main, loading());
    /** @type {Page} */
    const open = async (...given) => (await import(`./pages/${file}.js`))[page](...given);
    const content = await (file ? open : missing)(params, signal).catch(broken);
    if (signal.aborted) return;
    const title = fill(main, content).querySelector("h1");
    document.title = `${title?.textContent} · Tocsin`;
    // The control that led here is gone, unless it is in the top bar.
    if (navigation && !document.querySelector(".top :focus")) title?.focus();
  }
  addEventListener("hashchange", show);
  await show();
}

start().catch((error) => {
  const again = button("Try again", () => location.reload());
  fill(document.body, h("main", "gate stack", problem(error), again));
});
