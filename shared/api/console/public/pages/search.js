import { get } from "../api.js";
import { h } from "../dom.js";
import { prose } from "../format.js";
import { eventStory, letterStory } from "../story.js";
import { card, empty, heading } from "../ui.js";

/** @type {Page} */
export async function search({ id, recipient }) {
  if (!id?.trim()) {
    const hint =
      "Enter the id of an event, a correlation, a recipient, a message or a dead letter.";
    return [heading("Search"), card(null, empty("Find out what became of anything", hint))];
  }
  /** @type {Api.Story} */
  const story = await get("/why", { id, recipient });
  const summary = story.summary.map((sentence) => h("p", "", prose(sentence)));
  return [
    heading(["What became of ", h("span", "", id)]),
    h("div", story.found ? "notice plain" : "notice waiting", summary),
    story.events.map(eventStory),
    story.deadLetters.map(letterStory),
  ];
}
