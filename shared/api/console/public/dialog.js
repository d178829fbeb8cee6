import { fill, h } from "./dom.js";
import { button, form, problem } from "./ui.js";

/**
 * A button that asks first. The dialog stays open, with the reason, if `run` fails.
 * @param {object} question
 * @param {string} question.label
 * @param {string} [question.style]
 * @param {string} question.title
 * @param {Child} question.body
 * @param {string} question.confirm
 * @param {(values: Record<string, string>) => Promise<unknown>} question.run
 */
export function asking({ label, style, title, body, confirm, run }) {
  const ask = () => {
    const dialog = h("dialog", { "aria-labelledby": "question" });
    dialog.addEventListener("close", () => dialog.remove());
    const yes = h("button", style === "danger" ? "primary danger" : "primary", confirm);
    const no = button("Cancel", () => dialog.close());
    const outcome = h("div");
    /** @param {Record<string, string>} values */
    const submit = async (values) => {
      yes.disabled = true;
      try {
        await run(values);
        dialog.close();
      } catch (error) {
        fill(outcome, problem(error));
        yes.disabled = false;
      }
    };
    const parts = [h("h2", { id: "question" }, title), body, outcome, h("div", "actions", no, yes)];
    document.body.append(fill(dialog, form("stack", submit, parts)));
    dialog.showModal();
  };
  return button(label, ask, style);
}
