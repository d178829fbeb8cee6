import { get, mayOperate, send } from "../api.js";
import { asking } from "../dialog.js";
import { fill, h } from "../dom.js";
import { capital, number, prose, time, words } from "../format.js";
import { refresh } from "../route.js";
import { download, list } from "../table.js";
import { badge, card, empty, facts, heading, link, problem } from "../ui.js";

/** In milliseconds. */
const POLL = 1000;

/** What a job's `changed` counts. @type {Record<Api.JobKind, string>} */
const CHANGED = {
  retry: "Queued again",
  replay: "Replayed",
  discard: "Discarded",
  resume: "Woken",
  purge: "Purged",
};

/** @param {Api.Job} job */
const share = ({ done, matched }) => `${number(done)} of ${number(matched)}`;

/** @type {Page} */
export async function jobs() {
  /** @type {Column<Api.Job>[]} */
  const columns = [
    ["Job", (it) => link("job", { id: it.id }, words(it.kind))],
    ["Status", (it) => badge(it.status)],
    ["Selection", (it) => prose(it.selection), "wide"],
    ["Progress", share, "end"],
    ["Started", (it) => time(it.createdAt), "end"],
  ];
  const none = empty("No jobs yet", "Retrying, replaying, discarding and resuming each start one.");
  return [
    heading("Jobs", "Repairs run in the background, at a steady rate.", download("jobs", "/jobs")),
    card(null, await list("/jobs", {}, columns, none)),
  ];
}

/** @param {Api.Job} job */
function particulars(job) {
  const isShort = job.status === "done" && job.kind === "replay" && job.changed < job.done;
  return [
    isShort && h("p", "notice waiting", "Some were not replayed. Any refused again stay open."),
    facts({
      [CHANGED[job.kind]]: number(job.changed),
      Rate: `Up to ${number(job.rate)} a second`,
      Started: time(job.createdAt),
      Ended: time(job.endedAt),
      "By key": link("audit", { by: job.by }, job.by),
    }),
    job.status !== "running" && h("footer", "", link("failures", {}, "See what is still failing")),
  ];
}

/** @type {Page} */
export async function job({ id = "" }, signal) {
  const path = `/jobs/${encodeURIComponent(id)}`;
  /** @type {Api.Job} */
  const first = await get(path);
  const [tally, state] = [h("b"), h("span", { role: "status" })];
  const [bar, panel, trouble] = [h("progress", { "aria-label": "Progress" }), h("div"), h("div")];
  const stop = asking({
    label: "Stop job",
    style: "danger",
    title: "Stop this job?",
    body: h("p", "", "What it has done stays done."),
    confirm: "Stop job",
    run: () => send("POST", `${path}/cancel`).then(refresh),
  });

  /** @param {Api.Job} job */
  function show(job) {
    fill(tally, share(job));
    // Only a change is worth announcing.
    if (bar.className !== job.status) fill(state, badge(job.status));
    bar.className = job.status;
    bar.value = job.status === "done" ? 1 : job.done / (job.matched || 1);
    fill(panel, particulars(job));
    fill(trouble);
    stop.hidden = job.status !== "running";
    if (job.status === "running") setTimeout(poll, POLL);
  }
  function poll() {
    if (signal.aborted) return;
    /** @type {Promise<Api.Job>} */ (get(path)).then(show, (error) => {
      fill(trouble, problem(error));
      setTimeout(poll, 5 * POLL);
    });
  }
  show(first);
  return [
    heading(`${words(first.kind)} job`, prose(capital(first.selection)), mayOperate() && stop),
    card(null, [trouble, h("div", "progress", tally, " ", state, bar), panel]),
  ];
}
