// The timelines that `/why` tells.

import { h } from "./dom.js";
import { number, prose, time, words } from "./format.js";
import { badge, card, dotted, facts, link, whyLink } from "./ui.js";

/** @param {{steps: Api.Line[], next?: Maybe<Api.Line>}} story */
export function timeline({ steps, next }) {
  /** @type {(line: Api.Line, isNext?: boolean) => HTMLElement} */
  const step = ({ at, tone, text }, isNext) =>
    h(
      "li",
      isNext ? `${tone} next` : tone,
      h("p", "", isNext && h("strong", "", "Next: "), prose(text)),
      time(at),
    );
  return h("ol", "timeline", [...steps.map((line) => step(line)), next && step(next, true)]);
}

/** @param {Api.EventStory} event */
export function eventStory(event) {
  const { messages, messageCount } = event;
  /** @param {Api.MessageStory} message */
  const told = (message) =>
    h(
      "details",
      { open: messages.length <= 5 },
      h(
        "summary",
        "",
        h("span", "", dotted(`${words(message.channel)} to ${message.recipient}`, message.rule)),
        badge(message.status),
      ),
      timeline(message),
      h("p", "more", link("message", { id: message.id }, "Open message")),
    );
  const shown = `${number(messages.length)} of its ${number(messageCount)} messages are shown. `;
  return card(event.type, [
    facts({
      Event: whyLink(event.eventId),
      Source: event.source,
      Tenant: event.tenant,
      Correlation: event.correlationId !== event.eventId && whyLink(event.correlationId),
      "Caused by": whyLink(event.causationId),
      Trace: h("code", "", event.traceId),
    }),
    timeline(event),
    messages.map(told),
    messages.length < messageCount &&
      h("footer", "muted", shown, link("messages", { eventId: event.eventId }, "List them all")),
  ]);
}

/** @param {Api.LetterStory} letter */
export const letterStory = (letter) =>
  card(
    dotted("Dead letter", letter.type, letter.eventId),
    [timeline(letter), h("p", "more", link("letter", { id: letter.id }, "Open dead letter"))],
    badge(letter.status),
  );
