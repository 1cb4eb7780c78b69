/** @import { FleetEvent, Trips } from "../core/types.js" */
/** @import { Span, Track } from "./track.js" */
import { byId, element, icon, setChildren, setFacts, setText } from "../core/dom.js";
import { edgeNote } from "../core/edges.js";
import { coordinates, count, distance, dotted, duration, speed } from "../core/format.js";
import { dateOf, spellSpan } from "../core/time.js";
import { isCrossing, isUrgent } from "../events/kinds.js";
import { marksOf, placeOf, spanOf } from "../events/wording.js";

/** As the server names a place that has no better name. */
const IS_COORDINATES = /^-?[\d.]+, -?[\d.]+$/;

/**
 * @typedef {object} Entry
 * @property {Span} span
 * @property {Element} mark
 * @property {string} title
 * @property {string} [name] Of its place or its driver.
 * @property {string} [detail]
 * @property {FleetEvent} [event]
 */

/**
 * @param {Track} track
 * @returns {Entry[]}
 */
function entriesOf({ trips, stops, gaps, carried }) {
  return [
    ...stops.map((span, index) => ({
      span,
      mark: element("span", { class: "stop-number" }, String(index + 1)),
      title: "Stopped",
      name: span.place,
      detail: dotted(edgeNote(span), !IS_COORDINATES.test(span.place) && coordinates(span)),
    })),
    ...trips.map((span) => ({
      span,
      mark: icon("trip"),
      title: `Drove ${distance(span.distance_m)}`,
      name: span.driver,
      detail: dotted(
        span.max_speed_kmh != null && `top ${speed(span.max_speed_kmh)}`,
        edgeNote(span),
      ),
    })),
    ...gaps.map((span) => ({
      span,
      mark: icon("warning"),
      title: "No data",
      detail: span.distance_m > 0 ? `${distance(span.distance_m)} in a straight line` : "",
    })),
    ...carried.map((span) => ({
      span,
      mark: icon("carried"),
      title: `Carried ${distance(span.distance_m)}`,
      detail: "ignition off",
    })),
  ];
}

/**
 * @param {FleetEvent} event
 * @returns {Entry}
 */
function entryOfEvent(event) {
  return {
    span: spanOf(event),
    mark: icon("bell"),
    title: event.summary,
    // Its summary names the zone.
    name: isCrossing(event) ? undefined : placeOf(event),
    detail: dotted(...marksOf(event)),
    event,
  };
}

/**
 * @param {Entry} entry
 * @param {boolean} withDate
 */
function entryElement({ span, mark, title, name, detail, event }, withDate) {
  const seconds = (span.end - span.start) / 1000;
  const button = element(
    "button",
    { "data-start": span.start, "data-end": span.end },
    mark,
    element("span", { class: "title" }, title),
    element("span", { class: "muted" }, seconds > 0 && duration(seconds)),
    name && element("bdi", {}, name),
    element("small", {}, dotted(spellSpan(span, withDate), detail)),
  );
  if (event) {
    button.dataset.event = event.id;
    button.className = isUrgent(event) ? "event urgent" : "event";
  }
  return element("li", {}, button);
}

/** @param {Trips | undefined} summary */
function renderTotals(summary) {
  setFacts(byId("history-totals"), [
    ["Distance", summary && distance(summary.distance_m)],
    ["Driving", summary && duration(summary.driving_seconds)],
    ["Trips", summary && count(summary.trip_count)],
  ]);
  const { engine_seconds = 0, idle_seconds = 0, gap_m = 0, carried_m = 0 } = summary ?? {};
  const extras = dotted(
    engine_seconds > 0 && `Engine ${duration(engine_seconds)}`,
    idle_seconds > 0 && `Idle ${duration(idle_seconds)}`,
    gap_m > 0 && `Gaps ${distance(gap_m)}`,
    carried_m > 0 && `Carried ${distance(carried_m)}`,
  );
  setText(byId("history-extras"), extras);
}

/**
 * Shows a track's totals, and its trips, stops, gaps, carried moves and events in order.
 * @param {Track | null} track
 * @param {FleetEvent[]} events
 * @param {Span} period
 */
export function renderTimeline(track, events, period) {
  renderTotals(track?.summary);
  const withDate = dateOf(period.start) !== dateOf(period.end - 1);
  const entries = [...(track ? entriesOf(track) : []), ...events.map(entryOfEvent)];
  entries.sort((a, b) => a.span.start - b.span.start);
  setChildren(
    byId("timeline"),
    entries.map((entry) => entryElement(entry, withDate)),
  );
}

/**
 * Marks the event that is being looked at.
 * @param {FleetEvent | undefined} event
 * @param {boolean} isNew Whether to bring it into sight.
 */
export function markTimelineEvent(event, isNew) {
  for (const button of byId("timeline").querySelectorAll("button")) {
    const isCurrent = Boolean(event) && button.dataset.event === event?.id;
    button.ariaCurrent = isCurrent ? "time" : null;
    if (isCurrent && isNew) button.scrollIntoView({ block: "nearest" });
  }
}

/** @param {(span: Span, eventId?: string) => void} listener */
export function onTimelinePick(listener) {
  byId("timeline").addEventListener("click", ({ target }) => {
    const button = target instanceof Element && target.closest("button");
    if (!button) return;
    const { start, end, event } = button.dataset;
    listener({ start: Number(start), end: Number(end) }, event);
  });
}
