/** @import { Address } from "../core/address.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { byId, setPressed } from "../core/dom.js";
import { addDays, dateOf, fromWallTime, isDate, toWallTime, today } from "../core/time.js";

/**
 * @typedef {object} Period
 * @property {string | null} day Null for a range.
 * @property {number} start
 * @property {number} end
 * @property {boolean} chosen False when the address names none, which means today.
 */

/** @param {number} time */
const toMinute = (time) => toWallTime(time).slice(0, 16);

/** @param {number} time */
const toInstant = (time) => new Date(time).toISOString().replace(".000", "");

/**
 * @param {Address["params"]} params
 * @returns {Period}
 */
export function periodOf({ day = "", from = "", to = "" }) {
  const [start, end] = [Date.parse(from), Date.parse(to)];
  if (start < end) return { day: null, start, end, chosen: true };
  const date = isDate(day) ? day : today();
  return {
    day: date,
    start: fromWallTime(`${date}T00:00`),
    end: fromWallTime(`${addDays(date, 1)}T00:00`),
    chosen: isDate(day),
  };
}

/** @param {Period} period */
export function periodQuery({ day, start, end }) {
  return day ? { from: day, to: day } : { from: toInstant(start), to: toInstant(end) };
}

/** The controls that put a day or a range into the address. */
export function startPeriodPicker() {
  const [day, from, to] = ["day", "range-from", "range-to"].map((id) => byId(id, HTMLInputElement));
  const current = () => periodOf(address.value.params);
  /** @param {string} date */
  const showDay = (date) => amend({ day: date, from: null, to: null });
  /** @type {(start: number, end: number) => void} */
  const showRange = (start, end) =>
    amend({ day: null, from: toInstant(start), to: toInstant(end) });

  watchAddress(
    ({ params }) => periodOf(params),
    (period) => {
      byId("day-picker").hidden = !period.day;
      byId("range-picker").hidden = Boolean(period.day);
      setPressed(byId("by-day"), Boolean(period.day));
      setPressed(byId("by-range"), !period.day);
      if (day.value !== period.day) day.value = period.day ?? "";
      from.value = toMinute(period.start);
      to.value = toMinute(period.end);
    },
  );

  day.addEventListener(
    "change",
    () => day.validity.valid && isDate(day.value) && showDay(day.value),
  );
  byId("previous-day").addEventListener("click", () =>
    showDay(addDays(dateOf(current().start), -1)),
  );
  byId("next-day").addEventListener("click", () => showDay(addDays(dateOf(current().start), 1)));
  byId("by-day").addEventListener("click", () => showDay(dateOf(current().start)));
  byId("by-range").addEventListener("click", () => showRange(current().start, current().end));

  const rangeForm = byId("range-picker");
  rangeForm.addEventListener("input", () => {
    to.setCustomValidity(to.value > from.value ? "" : "The end must come after the start.");
  });
  rangeForm.addEventListener("submit", (event) => {
    event.preventDefault();
    showRange(fromWallTime(from.value), fromWallTime(to.value));
  });
}
