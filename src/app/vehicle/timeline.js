/** @import { Span, Track } from "./track.js" */
import { byId, element, icon, setChildren, setFacts } from "../core/dom.js";
import { count, dotted, duration, distance, speed } from "../core/format.js";
import { clockTime, dateOf, dayAndMonth } from "../core/time.js";

/** @param {Span} span */
const secondsOf = ({ start, end }) => (end - start) / 1000;

/**
 * @param {Track} track
 * @returns {{span: Span, mark: Element, title: string, detail: string}[]}
 */
function entriesOf({ trips, stops, gaps }) {
  return [
    ...trips.map((span) => ({
      span,
      mark: icon("trip"),
      title: `Drove ${distance(span.distance_m)}`,
      detail: span.max_speed_kmh == null ? "" : `top ${speed(span.max_speed_kmh)}`,
    })),
    ...stops.map((span, index) => ({
      span,
      mark: element("span", { class: "stop-number" }, String(index + 1)),
      title: "Stopped",
      detail: "",
    })),
    ...gaps.map((span) => ({ span, mark: icon("warning"), title: "No data", detail: "" })),
  ].sort((a, b) => a.span.start - b.span.start);
}

/**
 * Shows a track's totals, and its trips, stops and gaps in order.
 * @param {Track | null} track
 */
export function renderTimeline(track) {
  const driving = track?.trips.reduce((sum, trip) => sum + secondsOf(trip), 0) ?? 0;
  setFacts(byId("history-totals"), [
    ["Distance", track && distance(track.distanceM)],
    ["Driving", track && duration(driving)],
    ["Trips", track && count(track.trips.length)],
  ]);

  const manyDays = track && dateOf(track.start) !== dateOf(track.end);
  const items = (track ? entriesOf(track) : []).map(({ span, mark, title, detail }) => {
    const times = `${clockTime(span.start)}–${clockTime(span.end)}`;
    const button = element(
      "button",
      { "data-start": span.start, "data-end": span.end },
      mark,
      element("span", {}, title),
      element("span", { class: "muted" }, duration(secondsOf(span))),
      element("small", {}, dotted(manyDays && dayAndMonth(span.start), times, detail)),
    );
    return element("li", {}, button);
  });
  setChildren(byId("timeline"), items);
}

/** @param {(span: Span) => void} listener */
export function onTimelinePick(listener) {
  byId("timeline").addEventListener("click", ({ target }) => {
    const button = target instanceof Element && target.closest("button");
    if (button) listener({ start: Number(button.dataset.start), end: Number(button.dataset.end) });
  });
}
