// When the history that is arriving will all have been stored.
/** @import { Status } from "../core/types.js" */
import { duration } from "../core/format.js";

/**
 * Rounded up, so that the figure does not twitch.
 * @param {Status} status
 * @returns {number | null} Null if there is no forecast, or if nothing is on its way.
 */
export function secondsToComplete({ history: { complete_in_seconds: seconds } }) {
  if (!seconds) return null;
  const step = seconds < 60 ? 5 : 60;
  return Math.ceil(seconds / step) * step;
}

/**
 * As a sentence, which is empty if there is nothing to say.
 * @param {Status} status
 */
export function completionForecast(status) {
  if (status.lanes.backfill.paused) return "Storing it is paused.";
  const seconds = secondsToComplete(status);
  return seconds ? `It should be complete in about ${duration(seconds)}.` : "";
}
