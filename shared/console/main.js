// Signs in, and shows the page that the address names.

import { resumeSession, session } from "./api.js";
import { fill, h } from "./dom.js";
import { audit } from "./pages/audit.js";
import { cause } from "./pages/cause.js";
import { failures } from "./pages/failures.js";
import { job, jobs } from "./pages/jobs.js";
import { letter } from "./pages/letter.js";
import { mail } from "./pages/mail.js";
import { map } from "./pages/map.js";
import { message, messages } from "./pages/messages.js";
import { overview } from "./pages/overview.js";
import { pauses } from "./pages/pauses.js";
import { recipient, recipients, suppressions } from "./pages/recipients.js";
import { search } from "./pages/search.js";
import { askForKey } from "./pages/sign-in.js";
import { templates } from "./pages/templates.js";
import { here, refresh } from "./route.js";
import { shell } from "./shell.js";
import { button, heading, link, loading, problem } from "./ui.js";

/** Pages by section. Each section's first page has its name. @type {Record<string, Page>[]} */
const SECTIONS = [
  { overview },
  { search },
  { failures, cause, letter },
  { messages, message },
  { recipients, recipient, suppressions },
  { map },
  { templates },
  { mail },
  { jobs, job },
  { pauses },
  { audit },
];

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
    const section = SECTIONS.find((pages) => Object.hasOwn(pages, page));
    document.querySelector("dialog")?.close();
    follow(Object.keys(section ?? { overview })[0]);
    fill(main, loading());
    const content = await (section?.[page] ?? missing)(params, signal).catch(broken);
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
