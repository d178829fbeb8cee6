// Calls to the API, and the session that they are made in.

import { scoped } from "./route.js";

const SESSION = "/console/session";

/** @type {Session | undefined} */
export let session;

export class Refusal extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** For `catch`. @type {(...statuses: number[]) => (error: unknown) => undefined} */
export function tolerate(...statuses) {
  return (error) => {
    if (!(error instanceof Refusal && statuses.includes(error.status))) throw error;
  };
}

/** @type {(url: string, init?: RequestInit, alsoFine?: number) => Promise<Response>} */
async function request(url, init = {}, alsoFine = 0) {
  const headers = new Headers({ "X-CSRF-Token": session?.csrf ?? "", ...init.headers });
  const response = await fetch(url, { ...init, headers }).catch(() => {
    throw new Refusal(0, "Tocsin did not answer. Check your connection.");
  });
  if (response.ok || response.status === alsoFine) return response;
  // The session has ended. Starting afresh asks for a key, and keeps the address.
  if (response.status === 401 && session) location.reload();
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `Tocsin answered ${response.status}.`);
}

/** @type {<T>(path: string, query?: Query, alsoFine?: number) => Promise<T>} */
export async function get(path, query, alsoFine) {
  return (await request(scoped(path, query), {}, alsoFine)).json();
}

/** Text is sent as it is. @type {<T>(method: string, path: string, body?: object | string, query?: Query) => Promise<T>} */
export async function send(method, path, body, query) {
  const response = await request(scoped(path, query), {
    method,
    headers: { "Content-Type": "application/json" },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  return JSON.parse((await response.text()) || "null");
}

/** @type {(response: Response) => string | undefined} */
const nextOf = (response) => response.headers.get("Link")?.match(/<([^>]+)>; rel="next"/)?.[1];

/** @type {<T>(url: string) => Promise<{rows: T[], next?: string}>} */
export async function pageOf(url) {
  const response = await request(url);
  const [rows, next] = [await response.json(), nextOf(response)];
  // A filter that matches little gives empty pages before the end.
  return rows.length === 0 && next ? pageOf(next) : { rows, next };
}

/** @template T @param {string} path @param {Query} [query] */
export async function all(path, query) {
  /** @type {T[]} */
  const rows = [];
  for (let url = scoped(path, { ...query, take: 500 }); url; ) {
    const page = await pageOf(url);
    rows.push(...page.rows);
    url = page.next ?? "";
  }
  return rows;
}

/** Every page of a list, under one header row. @type {(path: string, query?: Query) => Promise<Blob>} */
export async function csv(path, query) {
  /** @type {string[]} */
  const parts = [];
  for (let url = scoped(path, { ...query, take: 500 }); url; ) {
    const response = await request(url, { headers: { Accept: "text/csv" } });
    const text = await response.text();
    parts.push(parts.length ? text.slice(text.indexOf("\n") + 1) : text);
    url = nextOf(response) ?? "";
  }
  return new Blob(parts, { type: "text/csv" });
}

export async function resumeSession() {
  session = await (await request(SESSION).catch(tolerate(401)))?.json();
}

/** @param {string} key */
export async function signIn(key) {
  const headers = { Authorization: `Bearer ${key}` };
  session = await (await request(SESSION, { method: "POST", headers })).json();
}

export async function signOut() {
  await request(SESSION, { method: "DELETE" });
  location.replace("/console");
}

export const allChannels = () => session?.channels ?? [];

export const mayOperate = () => session?.role === "operate" || session?.role === "admin";
