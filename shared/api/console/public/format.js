import { h } from "./dom.js";

/** @type {(value: number) => string} */
export const number = (value) => value.toLocaleString("en");

/** @type {(value: number, noun: string) => string} */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @type {<T>(rows: T[], value: (row: T) => number) => number} */
export const sum = (rows, value) => rows.reduce((total, row) => total + value(row), 0);

/** @type {(text: string) => string} */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** `retries_exhausted` as "Retries exhausted". @type {(code: string) => string} */
export const words = (code) => (code === "sms" ? "SMS" : capital(code.replace(/[_.]/g, " ")));

/** The API puts names in backticks. @type {(text: Maybe<string>) => Child} */
export const prose = (text) =>
  text?.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", "", part) : part));

const CLOCK = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/** Never "5 minutes ago": the local stack's clock is not the browser's. @type {(at: Maybe<string>) => Child} */
export const time = (at) =>
  at && h("time", { datetime: at, title: at }, CLOCK.format(new Date(at)));
