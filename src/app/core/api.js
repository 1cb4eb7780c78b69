import { element } from "./dom.js";
import { duration } from "./format.js";
import { Signal } from "./signal.js";
import { recall } from "./storage.js";

/** @typedef {Record<string, string | undefined>} Query */

const ANSWER_TIMEOUT_MS = 120_000;

export const session = {
  token: recall("token"),
  /** Set when the server turns a request away for want of a valid token. */
  refused: new Signal(false),
};

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {number} retrySeconds
   */
  constructor(status, message, retrySeconds) {
    super(message);
    this.status = status;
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
 * @param {AbortSignal} [signal]
 */
export async function request(path, query = {}, signal) {
  const url = new URL(`/api/v1/${path}`, location.origin);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const response = await fetch(url, { headers: authorization(), cache: "no-store", signal });
  if (response.ok) return response;

  if (response.status === 401) session.refused.set(true);
  const body = await response.json().catch(() => null);
  throw new ApiError(
    response.status,
    body?.error?.message ?? `status ${response.status}`,
    Number(response.headers.get("Retry-After")) || 5,
  );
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
