// What a message says.

import { h } from "./dom.js";
import { switches } from "./ui.js";

/** @param {string} html */
function framed(html) {
  const frame = h("iframe", {
    src: "/console/frame.html",
    sandbox: "allow-scripts",
    title: "The message, as HTML",
  });
  // The frame has no origin to name.
  frame.addEventListener("load", () => frame.contentWindow?.postMessage(html, "*"));
  return frame;
}

/** @param {Pick<Api.Preview, "subject" | "text" | "html">} message */
export function content({ subject, text, html }) {
  const plain = () => h("p", { class: "text", dir: "auto" }, text);
  const panel = h("div", "", plain());
  const views =
    html &&
    switches(panel, [
      ["HTML", () => framed(html)],
      ["Text", plain],
      ["Source", () => h("pre", "", html)],
    ]);
  const top = [h("strong", "", subject), views && h("div", "segments", views)];
  return h("div", "content", (subject || html) && h("header", "", top), panel);
}
