import { ApiError } from "../core/api.js";
import { asSentence, duration } from "../core/format.js";

/**
 * @param {unknown} error
 * @param {string} code
 */
export const hasCode = (error, code) => error instanceof ApiError && error.code === code;

/** Thrown by a form's own checks, with a sentence for whoever filled it in. */
export class Mistake extends Error {}

/**
 * Why a change was not made.
 * @param {unknown} error
 */
export function explainRefusal(error) {
  if (error instanceof Mistake) return error.message;
  if (!(error instanceof ApiError)) {
    return "The server did not answer, so this may not have been done. Try again.";
  }
  if (error.status === 429) {
    return `Too many attempts. Try again in ${duration(error.retrySeconds)}.`;
  }
  if (error.status === 503) return "The server is busy. Try again in a moment.";
  if (error.code === "changed") return "Somebody else has just changed this, so nothing was done.";
  if (error.code === "unauthorized") return "You are no longer signed in.";
  return asSentence(error.message);
}
