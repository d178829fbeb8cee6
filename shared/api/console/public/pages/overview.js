import { all, get, session } from "../api.js";
import { byChannel, daily, legend } from "../chart.js";
import { h } from "../dom.js";
import { capital, count, number, prose, sum, time } from "../format.js";
import { refresh } from "../route.js";
import { badge, button, card, dotted, empty, facts, heading, link, noted } from "../ui.js";
import { causeList, causesOf, LETTERS, MESSAGES } from "./failures.js";

const MOST_CAUSES = 4;

/** @param {Api.Stats} stats */
function figures({ processedEvents, sentMessages, failedMessages, skippedMessages }) {
  const ended = sentMessages + failedMessages;
  // Rounded down, so that one failure never reads as 100%.
  const rate = ended ? `${Math.floor((1000 * sentMessages) / ended) / 10}%` : "–";
  const totals = facts({
    "Events, all time": number(processedEvents),
    "Messages sent": number(sentMessages),
    Skipped: number(skippedMessages),
    "Success rate": rate,
  });
  return h("section", { class: "card figures", "aria-label": "Since the stack was made" }, totals);
}

/** @param {Api.HealthReport} report */
function health({ healthy, problems, openBreakers, ...report }) {
  const lines = [
    ...problems.map((text) => prose(capital(text))),
    ...openBreakers.map(({ provider, tenant, since }) =>
      dotted(`Breaker open for ${provider}`, tenant, time(since)),
    ),
  ];
  const items = lines.map((line) => h("li", "waiting", h("p", "", line)));
  return card(
    "Health",
    [
      items.length > 0 && h("ul", "timeline", items),
      facts({
        "Scheduler ran": time(report.schedulerRanAt) || "Not yet",
        "Outbox lag": `${number(report.outboxLagSeconds)} s`,
        "Oldest due": time(report.oldestDueAt),
      }),
    ],
    healthy ? badge("healthy") : badge("wait", count(problems.length, "problem")),
  );
}

/** @param {Awaited<ReturnType<typeof causesOf>>[]} groups */
function attention(groups) {
  const causes = groups.flatMap((group) => group.causes).sort((a, b) => b.count - a.count);
  if (causes.length === 0) {
    return card("Failures", empty("Nothing has failed", "No failed messages, no dead letters."));
  }
  const totals = groups
    .filter((group) => group.causes.length > 0)
    .map(({ kind, causes, complete }) => {
      const total = sum(causes, (cause) => cause.count);
      return `${complete ? "" : "at least "}${count(total, kind.noun)}`;
    });
  const rest = causes.length > MOST_CAUSES && link("failures", {}, `All ${causes.length} causes`);
  return card(capital(totals.join(" and ")), causeList(causes.slice(0, MOST_CAUSES)), rest);
}

/** @type {Page} */
export async function overview() {
  /** @type {(by: string) => Promise<Api.StatsRow[]>} */
  const breakdown = (by) => all("/notifications/stats/breakdown", { by });
  const [stats, days, channels, report, ...groups] = await Promise.all([
    /** @type {Promise<Api.Stats>} */ (get("/notifications/stats")),
    breakdown("date"),
    breakdown("channel"),
    session?.tenant
      ? null
      : /** @type {Promise<Api.HealthReport>} */ (get("/health/report", {}, 503)),
    causesOf(MESSAGES),
    causesOf(LETTERS),
  ]);
  const quiet = empty("No messages in the last 30 days", prose("Publish one with `tocsin send`."));
  const chart = days.length ? daily(days, session?.now) : quiet;
  const hasEnded = channels.some((row) => row.sent || row.failed || row.skipped);
  return [
    heading("Overview", null, button("Refresh", refresh)),
    h("div", "split", attention(groups), report && health(report)),
    figures(stats),
    h(
      "div",
      "split",
      card(noted("Messages a day", "UTC"), chart, legend()),
      hasEnded && card(noted("By channel", "All time"), byChannel(channels)),
    ),
  ];
}
