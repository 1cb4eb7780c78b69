/** @import { DepotStatus, Destination } from "../core/types.js" */
import { byId, element, setChildren, withCode } from "../core/dom.js";
import { bytes, counted, dotted, duration } from "../core/format.js";
import { moment } from "../core/time.js";

const KINDS = { office: "head office", s3: "lake in S3", folder: "lake in a folder" };
const DAY_SECONDS = 86_400;

/**
 * A USB stick may be away for weeks, which is hard to read in hours.
 * @param {number} seconds
 */
const spellLag = (seconds) =>
  seconds < 2 * DAY_SECONDS ? duration(seconds) : counted(Math.floor(seconds / DAY_SECONDS), "day");

/** @param {Destination} destination */
function standing({ behind_seconds, overdue, error }) {
  if (behind_seconds === 0) return "Up to date.";
  const lag = `${spellLag(behind_seconds)} behind`;
  if (overdue) return error ? `Overdue: ${lag}.` : `Overdue: ${lag}, and catching up.`;
  return error ? `${lag}.` : `${lag}. The rest is being sent, or waits for the next turn.`;
}

/** @param {[name: string, destination: Destination]} entry */
function destinationItem([name, destination]) {
  const { kind, overdue, error, last_delivered, sent_bytes, unsent_expiring } = destination;
  const figures = last_delivered
    ? dotted(`last delivered ${moment(Date.parse(last_delivered))}`, `${bytes(sent_bytes)} sent`)
    : "nothing delivered since the server started";
  const expiring =
    unsent_expiring &&
    `Retention will soon remove fixes that it has not been sent, from ${moment(Date.parse(unsent_expiring))}.`;
  return element(
    "li",
    {},
    element("span", {}, element("strong", {}, name), " ", element("small", {}, KINDS[kind])),
    element("span", { class: "muted" }, figures),
    element("p", overdue ? { class: "bad" } : {}, standing(destination)),
    error && element("p", { class: "bad" }, "Held up: ", element("bdi", {}, ...withCode(error))),
    expiring && element("p", { class: "bad" }, expiring),
  );
}

/**
 * Shows how far behind each destination is, if there are any.
 * @param {DepotStatus} status
 */
export function renderForwarding({ forward }) {
  const destinations = Object.entries(forward);
  byId("forwarding-card").hidden = destinations.length === 0;
  setChildren(byId("forwarding"), destinations.map(destinationItem));
}
