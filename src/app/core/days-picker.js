import { address, amend, watchAddress } from "./address.js";
import { daysOf } from "./days.js";
import { element, icon, setPressed } from "./dom.js";
import { addDays, addMonths, isDate, today } from "./time.js";

const current = () => daysOf(address.value.params);

/** @param {string} date */
const showDay = (date) => amend({ date, month: null, first: null, last: null });

/** @param {string} month */
const showMonth = (month) => amend({ month, first: null, last: null });

/** @param {number} by */
function step(by) {
  const { kind, first } = current();
  if (kind === "day") showDay(addDays(first, by));
  else showMonth(addMonths(first.slice(0, 7), by));
}

/** Goes back to the day that was shown before, if that is within the period. */
function narrowToDay() {
  const { first, last } = current();
  const date = address.value.params.date ?? today();
  showDay(first <= date && date <= last ? date : first);
}

/**
 * @param {Record<string, string>} attributes
 * @param {Node | string} content
 * @param {() => void} onClick
 */
function button(attributes, content, onClick) {
  const made = element("button", attributes, content);
  made.addEventListener("click", onClick);
  return made;
}

/**
 * Leaves a field that already has the value alone, so that typing in it is not interrupted.
 * @param {HTMLInputElement} input
 * @param {string} value
 */
function setValue(input, value) {
  if (input.value !== value) input.value = value;
}

/** @param {string} name */
function createStepper(name) {
  const input = element("input", { type: "date", "aria-label": `${name} date`, required: "" });
  input.addEventListener("change", () => {
    if (isDate(input.value)) showDay(input.value);
    else if (isDate(`${input.value}-01`)) showMonth(input.value);
  });
  const earlier = button({ class: "square", "aria-label": "Earlier" }, icon("previous"), () =>
    step(-1),
  );
  const later = button({ class: "square", "aria-label": "Later" }, icon("next"), () => step(1));
  const row = element("div", { class: "row" }, earlier, input, later);
  watchAddress(current, ({ kind, first }) => {
    row.hidden = kind === "range";
    input.type = kind === "month" ? "month" : "date";
    setValue(input, kind === "month" ? first.slice(0, 7) : first);
  });
  return row;
}

function createRangeForm() {
  const first = element("input", { type: "date", "aria-label": "First day", required: "" });
  const last = element("input", { type: "date", "aria-label": "Last day", required: "" });
  const form = element("form", { class: "row range" }, first, last, element("button", {}, "Show"));
  form.addEventListener("input", () => (last.min = first.value));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    amend({ first: first.value, last: last.value });
  });
  watchAddress(current, (days) => {
    form.hidden = days.kind !== "range";
    setValue(first, days.first);
    setValue(last, days.last);
    last.min = days.first;
  });
  return form;
}

/**
 * The controls that put a day, a month or a range of days into the address.
 * @param {string} name Of the page, for screen readers.
 */
export function createDaysPicker(name) {
  const kinds = {
    day: button({}, "Day", narrowToDay),
    month: button({}, "Month", () => showMonth(current().first.slice(0, 7))),
    range: button({}, "Range", () => amend({ first: current().first, last: current().last })),
  };
  watchAddress(current, ({ kind }) => {
    for (const each of Object.values(kinds)) setPressed(each, each === kinds[kind]);
  });
  const segments = element(
    "div",
    { class: "segments", role: "group", "aria-label": `${name} period` },
    ...Object.values(kinds),
  );
  return [segments, createStepper(name), createRangeForm()];
}
