import { signIn } from "../api.js";
import { fill, h } from "../dom.js";
import { brand } from "../shell.js";
import { field, form, problem } from "../ui.js";

/** Settles once a key has been accepted. @returns {Promise<void>} */
export function askForKey() {
  return new Promise((resolve) => {
    const input = h("input", {
      type: "password",
      name: "key",
      required: true,
      autocomplete: "off",
      // What a header can carry.
      pattern: "[ -~]+",
    });
    const outcome = h("div");
    const ask = form(
      "card stack",
      ({ key }) => signIn(key.trim()).then(resolve, (error) => fill(outcome, problem(error))),
      h("h1", "", "Sign in"),
      h("p", "muted", "Use a key with the read, operate or admin role."),
      field("API key", input),
      outcome,
      h("button", "primary", "Sign in"),
    );
    const hint = ["Locally, ", h("code", "", "tocsin dev"), " prints one as it starts."];
    fill(document.body, h("main", "gate stack", brand(), ask, h("p", "muted", hint)));
    document.title = "Sign in · Tocsin";
    input.focus();
  });
}
