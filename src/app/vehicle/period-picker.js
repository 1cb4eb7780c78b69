import { address, go, watchAddress } from "../core/address.js";
import { byId, setPressed, setValue } from "../core/dom.js";
import { NO_PERIOD, periodOf } from "../core/period.js";
import { addDays, dateOf, fromWallTime, isDate, toInstant, toWallMinute } from "../core/time.js";

const current = () => periodOf(address.value.params);

/** @param {string} day */
const showDay = (day) => go({ ...NO_PERIOD, day });

/**
 * @param {number} start
 * @param {number} end
 */
const showRange = (start, end) => go({ ...NO_PERIOD, from: toInstant(start), to: toInstant(end) });

/** @param {number} days */
const step = (days) => showDay(addDays(current().day ?? dateOf(current().start), days));

function startRangeForm() {
  const form = byId("range-picker");
  const from = byId("range-from", HTMLInputElement);
  const to = byId("range-to", HTMLInputElement);
  /** In the repeated hour, the range takes in both times. */
  const typed = () => ({
    start: fromWallTime(from.value, "first"),
    end: fromWallTime(to.value, "last"),
  });

  watchAddress(current, ({ day, start, end }) => {
    form.hidden = Boolean(day);
    from.value = toWallMinute(start);
    to.value = toWallMinute(end);
    to.setCustomValidity("");
  });
  form.addEventListener("input", () => {
    to.setCustomValidity("");
    if (!from.validity.valid || !to.validity.valid) return;
    const { start, end } = typed();
    if (end <= start) to.setCustomValidity("The end must come after the start.");
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const { start, end } = typed();
    showRange(start, end);
  });
}

/** The controls that put a day or a range into the address. */
export function startPeriodPicker() {
  const field = byId("day", HTMLInputElement);
  watchAddress(current, ({ day }) => {
    byId("day-picker").hidden = !day;
    setPressed(byId("by-day"), Boolean(day));
    setPressed(byId("by-range"), !day);
    setValue(field, day ?? "");
  });
  field.addEventListener("change", () => {
    if (field.validity.valid && isDate(field.value)) showDay(field.value);
  });
  byId("previous-day").addEventListener("click", () => step(-1));
  byId("next-day").addEventListener("click", () => step(1));
  byId("by-day").addEventListener("click", () => step(0));
  byId("by-range").addEventListener("click", () => showRange(current().start, current().end));
  startRangeForm();
}
