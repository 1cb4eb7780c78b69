// What the page says. Times are the reader's own, who may be far from the depot.
/** @import { Shared, SharedPosition } from "./link.js" */
import { byId, setText } from "../core/dom.js";
import { ago, coordinates, duration } from "../core/format.js";

/** @typedef {{title: string, text: string}} Notice Why there is no map. */

const LIVE_SECONDS = 120;
const DAY_SECONDS = 86_400;
const UNNAMED = "Live position";

export const NOTICES = {
  incomplete: {
    title: "This link is not complete",
    text: "Open it again from the message that it came in, or ask the sender for a new one.",
  },
  expired: {
    title: "This link has expired",
    text: "The vehicle's position is no longer shared. Ask the sender if you need a new link.",
  },
  refused: {
    title: "This link no longer works",
    text: "It has expired, or the sender has ended it. Ask them if you need a new one.",
  },
  unreachable: {
    title: "The position cannot be loaded",
    text: "Check your internet connection. This page keeps trying by itself.",
  },
  noPosition: {
    title: "No position yet",
    text: "The vehicle will appear here as soon as it reports where it is.",
  },
};

/**
 * @param {SharedPosition} position
 * @returns {Notice}
 */
export const withoutMap = (position) => ({
  title: coordinates(position),
  text: "This browser cannot draw the map, so these are the vehicle's latitude and longitude.",
});

/**
 * @param {number} expires
 * @param {number} now
 */
function spellEnding(expires, now) {
  const end = new Date(expires);
  const clock = end.toLocaleTimeString("en-GB", { timeStyle: "short" });
  const date = end.toLocaleDateString("en-GB", { day: "numeric", month: "long" });
  const isToday = end.toDateString() === new Date(now).toDateString();
  const when = isToday ? `at ${clock}` : `on ${date} at ${clock}`;
  const seconds = (expires - now) / 1000;
  return `This link ends ${when}${seconds < DAY_SECONDS ? `, in ${duration(seconds)}` : ""}.`;
}

/**
 * @param {SharedPosition | null} position
 * @param {number} now
 */
function renderFreshness(position, now) {
  const line = byId("freshness");
  const seconds = position ? (now - Date.parse(position.time)) / 1000 : 0;
  const isOld = seconds > LIVE_SECONDS;
  const words = isOld ? `Last seen here ${ago(seconds)}` : `Live · updated ${ago(seconds)}`;
  setText(line, position ? words : "");
  line.classList.toggle("old", isOld);
}

/**
 * @param {Shared | null} shared Null leaves nothing of the vehicle on the page.
 * @param {number} now By the server's clock.
 */
export function renderSummary(shared, now) {
  byId("summary").hidden = !shared;
  document.title = shared?.name ?? UNNAMED;
  setText(byId("name"), shared ? (shared.name ?? UNNAMED) : "");
  setText(byId("ending"), shared ? spellEnding(Date.parse(shared.expires), now) : "");
  renderFreshness(shared?.position ?? null, now);
}

/** @param {Notice | null} notice Null shows the map in its place. */
export function renderNotice(notice) {
  byId("notice").hidden = !notice;
  byId("map-area").hidden = Boolean(notice);
  setText(byId("notice-title"), notice?.title ?? "");
  setText(byId("notice-text"), notice?.text ?? "");
}
