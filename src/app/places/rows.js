// The rows of a place's panel. Each is a link to its vehicle.
/** @import { NamedPosition, Visit } from "../core/types.js" */
/** @import { Catalogue } from "../fleet/catalogue.js" */
import { linkTo } from "../core/address.js";
import { element } from "../core/dom.js";
import { ago, distance, dotted, duration } from "../core/format.js";
import { NO_PERIOD } from "../core/period.js";
import { moment, secondsSince, toInstant } from "../core/time.js";
import { STATES } from "../fleet/states.js";

/**
 * @param {string} href
 * @param {string} name
 * @param {string} figure
 * @param {string[]} lines
 */
function row(href, name, figure, lines) {
  const link = element(
    "a",
    { href },
    element("bdi", {}, name),
    element("span", {}, figure),
    ...lines.map((line) => element("small", {}, line)),
  );
  return element("li", {}, link);
}

/** @param {NamedPosition} position */
export const nameOf = ({ vehicle, name, device }) => vehicle || name || device;

/** @param {NamedPosition} position */
export function positionRow(position) {
  const { vehicle, device, time, state, distance_m } = position;
  const href = linkTo({ ...NO_PERIOD, vehicle: vehicle ?? device, at: null });
  const age = `position from ${ago(secondsSince(Date.parse(time)))}`;
  const figure = distance_m === undefined ? "" : distance(distance_m);
  return row(href, nameOf(position), figure, [dotted(STATES[state].label, age)]);
}

/**
 * @param {string} verb
 * @param {string} time
 * @param {boolean} isUnknown
 */
const crossing = (verb, time, isUnknown) =>
  dotted(`${verb} ${moment(Date.parse(time))}`, isUnknown && "true time unknown");

/**
 * @param {Visit} visit
 * @param {number} periodStart A visit that began earlier is opened here.
 * @param {Catalogue} catalogue
 */
export function visitRow(visit, periodStart, catalogue) {
  const { entered, left, entered_unknown, left_unknown } = visit;
  const time = Math.max(Date.parse(entered), periodStart);
  const vehicle = catalogue.subjectOf(visit, time);
  const href = linkTo({ ...NO_PERIOD, vehicle, time: toInstant(time) });
  const isTimed = left !== null && !entered_unknown && !left_unknown;
  const stay = isTimed ? duration((Date.parse(left) - Date.parse(entered)) / 1000) : "";
  return row(href, visit.vehicle, stay, [
    crossing("Entered", entered, entered_unknown),
    left ? crossing("Left", left, left_unknown) : "Still inside at its last fix",
  ]);
}
