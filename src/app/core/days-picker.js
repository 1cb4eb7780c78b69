import { address, go, watchAddress } from "./address.js";
import { daysOf } from "./days.js";
import { element, icon, setPressed, setValue } from "./dom.js";
import { DATE_LIMITS, addDays, addMonths, isDate, spellDate, today } from "./time.js";

const current = () => daysOf(address.value.params);

/** @param {string} date */
const showDay = (date) => go({ date, month: null, first: null, last: null });

/** @param {string} month */
const showMonth = (month) => go({ month, first: null, last: null });

/** @param {number} by */
function step(by) {
  const { kind, first } = current();
  if (kind === "day") showDay(addDays(first, by));
  else showMonth(addMonths(first.slice(0, 7), by));
}

/** Goes back to the day that was shown before, if that is within the period. */
function narrowToDay() {
  const { first, last } = current();
  const date = address.value.params.date ?? today.value;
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

/** @param {string} label */
const dateField = (label) =>
  element("input", { type: "date", "aria-label": label, required: "", ...DATE_LIMITS });

/** @param {string} name */
function createDayField(name) {
  const input = dateField(`${name} date`);
  input.addEventListener("change", () => isDate(input.value) && showDay(input.value));
  watchAddress(current, ({ kind, first }) => {
    input.hidden = kind !== "day";
    setValue(input, first);
  });
  return input;
}

/**
 * Firefox and Safari have no picker for `type="month"`.
 * @param {string} name
 */
function createMonthFields(name) {
  const options = Array.from({ length: 12 }, (_, index) => {
    const value = String(index + 1).padStart(2, "0");
    return element("option", { value }, spellDate(`2000-${value}-01`, { month: "long" }));
  });
  const month = element("select", { "aria-label": `${name} month` }, ...options);
  const year = element("input", {
    type: "number",
    class: "year",
    min: DATE_LIMITS.min.slice(0, 4),
    max: DATE_LIMITS.max.slice(0, 4),
    required: "",
    "aria-label": `${name} year`,
  });
  const showChosen = () => {
    const chosen = `${year.value}-${month.value}`;
    if (isDate(`${chosen}-01`)) showMonth(chosen);
    else setValue(year, current().first.slice(0, 4));
  };
  month.addEventListener("change", showChosen);
  year.addEventListener("change", showChosen);
  watchAddress(current, ({ kind, first }) => {
    month.hidden = year.hidden = kind !== "month";
    setValue(month, first.slice(5, 7));
    setValue(year, first.slice(0, 4));
  });
  return [month, year];
}

/** @param {string} name */
function createStepper(name) {
  const earlier = button({ class: "square", "aria-label": "Earlier" }, icon("previous"), () =>
    step(-1),
  );
  const later = button({ class: "square", "aria-label": "Later" }, icon("next"), () => step(1));
  const fields = [createDayField(name), ...createMonthFields(name)];
  const row = element("div", { class: "row" }, earlier, ...fields, later);
  watchAddress(current, ({ kind }) => (row.hidden = kind === "range"));
  return row;
}

function createRangeForm() {
  const first = dateField("First day");
  const last = dateField("Last day");
  const form = element("form", { class: "row range" }, first, last, element("button", {}, "Show"));
  form.addEventListener("input", () => (last.min = first.value));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    go({ first: first.value, last: last.value });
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
    range: button({}, "Range", () => go({ first: current().first, last: current().last })),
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
