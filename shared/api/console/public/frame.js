// Shows the HTML that the console posts, in a frame that may do nothing and inherits this page's policy.

addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  const message = new DOMParser().parseFromString(data, "text/html");
  // A browser connects ahead for these, and for links, even where the policy refuses the request.
  for (const it of message.querySelectorAll("link, iframe, frame, object, embed, template"))
    it.remove();
  for (const link of message.querySelectorAll("a[href], area[href]")) {
    link.setAttribute("title", link.getAttribute("href") ?? "");
    link.setAttribute("href", "about:blank");
    // The sandbox refuses new windows, so a click does nothing.
    link.setAttribute("target", "_blank");
  }

  const frame = document.createElement("iframe");
  frame.title = "Message";
  frame.setAttribute("sandbox", "");
  frame.srcdoc = message.documentElement.outerHTML;
  document.body.replaceChildren(frame);
});
