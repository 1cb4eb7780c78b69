import { element } from "./dom.js";
import { duration } from "./format.js";
import { Signal } from "./signal.js";
import { recall, remember } from "./storage.js";

/** @typedef {Record<string, string | undefined>} Query */

const ANSWER_TIMEOUT_MS = 120_000;

export const session = {
  token: recall("token"),
  /** Counts the requests that were turned away for who was asking. */
  refusals: new Signal(0),
};

export function forgetToken() {
  session.token = null;
  remember("token", null);
}

/** Counts what this page has saved or removed, so that its views need not wait to look again. */
export const edits = new Signal(0);

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {number} retrySeconds
   * @param {string} code Such as "changed". Empty if the answer was not the server's own.
   */
  constructor(status, message, retrySeconds, code) {
    super(message);
    this.status = status;
    this.code = code;
    this.retrySeconds = retrySeconds;
  }
}

/**
 * Whether the server said no, so that asking again would not help.
 * @param {unknown} error
 */
export const isRefusal = (error) =>
  error instanceof ApiError && error.status < 500 && error.status !== 429;

/** @returns {Record<string, string>} */
export function authorization() {
  return session.token ? { Authorization: `Bearer ${session.token}` } : {};
}

/** @param {string} id */
export function devicePath(id) {
  return `devices/${encodeURIComponent(id)}`;
}

/**
 * @param {string} path Below /api/v1/.
 * @param {Query} query
 * @param {RequestInit} options
 */
async function ask(path, query, options) {
  const url = new URL(`/api/v1/${path}`, location.origin);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const headers = { ...authorization(), ...options.headers };
  const response = await fetch(url, { ...options, headers, cache: "no-store" });
  if (response.ok) return response;

  const body = await response.json().catch(() => null);
  const code = body?.error?.code ?? "";
  if (["unauthorized", "forbidden"].includes(code)) {
    session.refusals.set(session.refusals.value + 1);
  }
  throw new ApiError(
    response.status,
    body?.error?.message ?? `status ${response.status}`,
    Number(response.headers.get("Retry-After")) || 5,
    code,
  );
}

/**
 * @param {string} path Below /api/v1/.
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export function request(path, query = {}, signal) {
  return ask(path, query, { signal });
}

/** @param {object} [body] */
function encodeBody(body) {
  if (body === undefined) return {};
  if (body instanceof Blob) return { body };
  return { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
}

/**
 * Makes a change.
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string} path Below /api/v1/.
 * @param {{body?: object, query?: Query}} [parts] A file goes as it is, and any other body as JSON.
 * @returns {Promise<any>} The answer, or null if it has no body.
 */
export async function send(method, path, { body, query = {} } = {}) {
  const signal = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
  const response = await ask(path, query, { method, signal, ...encodeBody(body) });
  const answer = response.status === 204 ? null : await response.json();
  const isEdit = !query.dry_run && !path.startsWith("session");
  if (isEdit) edits.set(edits.value + 1);
  return answer;
}

/**
 * @template T
 * @typedef {{body: T, complete: boolean, staleSeconds: number | null}} Answer
 */

/**
 * @param {string} path
 * @param {Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer<any>>}
 */
export async function get(path, query, signal) {
  const timeout = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
  const response = await request(
    path,
    query,
    signal ? AbortSignal.any([signal, timeout]) : timeout,
  );
  const stale = response.headers.get("X-Cache") === "stale";
  return {
    body: await response.json(),
    complete: response.headers.get("X-Complete") !== "false",
    staleSeconds: stale ? Number(response.headers.get("Age")) : null,
  };
}

/**
 * Goes through a blob because a plain link cannot carry the token.
 * @param {string} path
 * @param {Query} query
 * @param {string} fileName
 */
export async function download(path, query, fileName) {
  const href = URL.createObjectURL(await (await request(path, query)).blob());
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {unknown} error */
export function explainFailure(error) {
  if (!(error instanceof ApiError)) return "The server cannot be reached.";
  if (error.status === 503) return "The server is busy.";
  return `The server could not answer: ${error.message.replace(/\.$/, "")}.`;
}

/** @param {number | null} staleSeconds */
export function explainStale(staleSeconds) {
  if (staleSeconds === null) return "";
  return `The server cannot refresh this just now, so it is a saved answer from ${duration(staleSeconds)} ago.`;
}
