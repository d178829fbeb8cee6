// What surrounds every page: navigation, search, the tenant and the key.

import { all, get, session, signOut } from "./api.js";
import { fill, h, svg } from "./dom.js";
import { words } from "./format.js";
import { go, here, href } from "./route.js";
import { button, form, problem, select } from "./ui.js";

/** Each section's page, name and icon. */
const SECTIONS = [
  ["overview", "Overview", "M2 8h3l2-5 2.5 10L11 8h3"],
  ["failures", "Failures", "M8 2.5l6 11H2zM8 7v2.5M8 11.5v.1"],
  ["messages", "Messages", "M14 2L2 7l5 2 2 5zM14 2L7 9"],
  ["recipients", "Recipients", "M8 8a2.7 2.7 0 1 0-.1 0M3 14c0-5 10-5 10 0"],
  ["map", "Message map", "M2 8h4c3 0 2-5 5-5h3M6 8c3 0 2 5 5 5h3M6 8h8"],
  ["templates", "Templates", "M3 2h10v12H3zM6 6h4M6 9h4"],
  ["mail", "Captured mail", "M2 3.5h12v9H2zM2 4l6 5 6-5"],
  ["jobs", "Jobs", "M13.5 8a5.5 5.5 0 1 1-2-4.2M12 1.5v3H9"],
  ["pauses", "Pauses", "M5.5 3v10M10.5 3v10"],
  ["audit", "Audit", "M8 2l5 2v4c0 3-2 5-5 6-3-1-5-3-5-6V4z"],
];

/** @param {string} d */
const icon = (d) => svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d }));

export const brand = () =>
  h("div", "brand", h("img", { src: "/console/icon.svg", alt: "" }), "Tocsin");

function searchBox() {
  const input = h("input", {
    type: "search",
    name: "id",
    "aria-label": "Search",
    "aria-keyshortcuts": "/",
    placeholder: "Event, recipient or message id",
    autocomplete: "off",
  });
  addEventListener("keydown", (event) => {
    const isBusy = document.querySelector("dialog[open], :is(input, textarea, select):focus");
    if (event.key !== "/" || event.ctrlKey || event.metaKey || isBusy) return;
    event.preventDefault();
    input.focus();
    input.select();
  });
  const glass = icon("M7 11.5a4.5 4.5 0 1 0-.1 0M10.5 10.5L14 14");
  const box = form("search", (query) => go("search", query), glass, input, h("kbd", "", "/"));
  box.role = "search";
  return box;
}

/** Draws the shell around `main`. Gives the function that makes it follow the address. @param {HTMLElement} main */
export async function shell(main) {
  const spansTenants = !session?.tenant;
  // Neither is worth losing the console for.
  const [tenants, isLocal] = await Promise.all([
    spansTenants ? all("/tenants", { tenant: null }).catch(() => []) : [],
    spansTenants && session?.role === "admin" && get("/dev/sent", { last: 1 }).catch(() => false),
  ]);
  const names = /** @type {Api.TenantName[]} */ (tenants).map(({ id }) => id);
  const nav = h("nav", { "aria-label": "Sections" });
  const scope = h("div", "scope", session?.tenant && ["Tenant ", h("strong", "", session.tenant)]);
  const key = h(
    "p",
    "",
    h("strong", "", session?.name ?? session?.keyId),
    words(session?.role ?? ""),
  );
  const leave = () => signOut().catch((error) => main.prepend(problem(error)));
  fill(
    document.body,
    button("Skip to content", () => main.focus(), "skip"),
    h("aside", "", brand(), nav, h("div", "account", key, button("Sign out", leave))),
    h("div", "work", h("header", "top", searchBox(), scope), main),
  );

  /** @param {string} section */
  return (section) => {
    const links = SECTIONS.filter(([page]) => isLocal || page !== "mail").map(([page, name, d]) =>
      h("a", { href: href(page), "aria-current": page === section && "page" }, icon(d), name),
    );
    fill(nav, links);
    // Not `scrollIntoView`, which would make Tab start from there and miss the skip link.
    nav.scrollLeft =
      (links.find((link) => link.ariaCurrent)?.offsetLeft ?? 0) - nav.clientWidth / 3;
    if (!spansTenants) return;
    const picker = select("tenant", "All tenants", names, here().params.tenant);
    picker.ariaLabel = "Tenant";
    picker.addEventListener("change", () => {
      const { page, params } = here();
      go(section, { ...(page === section && params), tenant: picker.value });
    });
    const hadFocus = scope.contains(document.activeElement);
    fill(scope, picker);
    if (hadFocus) picker.focus();
  };
}
