import { toDistance, toLength, toSpeed, units } from "./units.js";

const LOCALE = "en-GB";
const whole = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat(LOCALE, {
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
});
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const COMPASS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];

/** Orders names as people do: "Van 2" before "Van 10". */
export const compareNames = new Intl.Collator(undefined, { numeric: true }).compare;

/** @param {number} value */
export const count = (value) => whole.format(value);

/** @param {number} value */
export const compact = (value) =>
  value < 1 ? String(Number(value.toPrecision(2))) : short.format(value).replace("K", "k");

/**
 * @param {number} value
 * @param {string} one
 * @param {string} many
 */
export const counted = (value, one, many = `${one}s`) =>
  `${count(value)} ${value === 1 ? one : many}`;

/** @param {number} metres */
export const length = (metres) => `${count(toLength(metres))} ${units.length}`;

/**
 * A move too short for a tenth is given as a length, so that it does not read as none.
 * @param {number} metres
 */
export function distance(metres) {
  if (metres > 0 && toDistance(metres) < 0.05) return length(metres);
  return `${tenths.format(toDistance(metres))} ${units.distance}`;
}

/** @param {number} kmh */
export const speed = (kmh) => `${count(toSpeed(kmh))} ${units.speed}`;

/**
 * @param {number} value
 * @param {string} unit
 * @param {number} [decimals] Without it, up to two, or three figures of a value below 1.
 */
export function quantity(value, unit, decimals) {
  const isSmall = decimals === undefined && Math.abs(value) < 1;
  const digits = isSmall
    ? { maximumSignificantDigits: 3 }
    : { minimumFractionDigits: decimals ?? 0, maximumFractionDigits: decimals ?? 2 };
  const figure = value.toLocaleString(LOCALE, { ...digits, signDisplay: "negative" });
  return ["", "%"].includes(unit) ? figure + unit : `${figure} ${unit}`;
}

/** @param {number} degrees */
export const heading = (degrees) => `${COMPASS[Math.round(degrees / 45) % 8]} (${count(degrees)}°)`;

/** @param {{lat: number, lon: number}} place */
export function coordinates({ lat, lon }) {
  // A route's longitudes run past 180 when it crosses the antimeridian.
  const turns = Math.abs(lon) > 180 ? Math.round(lon / 360) : 0;
  return `${lat.toFixed(5)}, ${(lon - 360 * turns).toFixed(5)}`;
}

/** @param {number} value */
export function bytes(value) {
  const names = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(names.length - 1, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${Number((value / 1024 ** power).toFixed(1))} ${names[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 59.5) return `${Math.max(0, Math.round(seconds))} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  const hours = `${count(Math.floor(minutes / 60))} h`;
  return minutes % 60 ? `${hours} ${minutes % 60} min` : hours;
}

/** @param {number} seconds */
export function ago(seconds) {
  if (seconds < 1) return "just now";
  if (seconds < 60) return `${Math.floor(seconds)} s ago`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 2 * 86_400) return `${Math.floor(seconds / 3600)} h ago`;
  return `${count(Math.floor(seconds / 86_400))} days ago`;
}

/**
 * Joins the parts that are there.
 * @param {(string | false | null | undefined)[]} parts
 */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/**
 * The server's messages begin in lower case, and have no full stop.
 * @param {string} text
 */
export function asSentence(text) {
  const sentence = text.replace(/^[a-z](?![a-z]*\.[a-z])/, (letter) => letter.toUpperCase());
  return /[.?]$/.test(sentence) ? sentence : `${sentence}.`;
}

/**
 * A name within a sentence. It is isolated, so that right-to-left text cannot reorder the rest.
 * @param {string} name
 */
export const quoted = (name) => (/^[ -~]*$/.test(name) ? `“${name}”` : `“\u2068${name}\u2069”`);

/** @param {(string | false | null | undefined)[]} parts */
export const sentences = (...parts) => parts.filter(Boolean).join(" ");
