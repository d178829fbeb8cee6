// The address holds all that a page shows, the tenant included, so any view can be shared.

export function here() {
  const [, page, search] = location.hash.match(/^#?\/?([^?]*)(.*)/) ?? [];
  return { page: page || "overview", params: Object.fromEntries(new URLSearchParams(search)) };
}

/** Adds the chosen tenant, unless `query` has its own. @type {(path: string, query?: Query) => string} */
export function scoped(path, query) {
  const all = Object.entries({ tenant: here().params.tenant, ...query });
  const search = new URLSearchParams(
    all.flatMap(([name, value]) => (value ? [[name, String(value)]] : [])),
  );
  return search.size ? `${path}?${search}` : path;
}

/** @type {(page: string, query?: Query) => string} */
export const href = (page, query) => scoped(`#/${page}`, query);

export function refresh() {
  dispatchEvent(new Event("hashchange"));
}

/** @type {(page: string, query?: Query) => void} */
export function go(page, query) {
  const target = href(page, query);
  if (target === location.hash) refresh();
  else location.hash = target;
}
