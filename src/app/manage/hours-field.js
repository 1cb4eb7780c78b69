// Some hours of the week, picked by day and time.
/** @import { Field, Labelling } from "../editing/fields.js" */
/** @import { WeeklyPeriod } from "./hours.js" */
import { element, icon } from "../core/dom.js";
import { textField } from "../editing/fields.js";
import { DAYS, parseHours, spellHours } from "./hours.js";

/** @type {WeeklyPeriod} */
const WORKING_WEEK = { days: DAYS.map((_, day) => day < 5), from: "08:00", to: "18:00" };
/** The server takes 256 bytes. */
const MOST_PERIODS = 7;

/** @param {WeeklyPeriod} period */
function periodRow(period) {
  const boxes = period.days.map((isOn) =>
    element("input", { type: "checkbox", ...(isOn && { checked: "" }) }),
  );
  /** @type {(label: string, value: string) => HTMLInputElement} */
  const time = (label, value) =>
    element("input", { type: "time", "aria-label": label, required: "", value });
  const from = time("From", period.from);
  const to = time("Until", period.to);
  const remove = element(
    "button",
    { type: "button", class: "quiet square", "aria-label": "Remove these hours" },
    icon("close"),
  );
  const days = boxes.map((box, day) => element("label", {}, box, DAYS[day]));
  const node = element(
    "div",
    { class: "weekly-period" },
    element("div", { class: "weekdays" }, ...days),
    element("div", { class: "row" }, from, "to", to, remove),
  );

  node.addEventListener("input", () => {
    const hasDay = boxes.some(({ checked }) => checked);
    boxes[0].setCustomValidity(hasDay ? "" : "Pick at least one day.");
    const isEmpty = from.value === to.value && from.value !== "00:00";
    to.setCustomValidity(isEmpty ? "For the whole day, use 00:00 to 00:00." : "");
  });
  const read = () => ({
    days: boxes.map(({ checked }) => checked),
    from: from.value,
    to: to.value,
  });
  return { node, remove, read };
}

/**
 * Reads as the server's text, which is empty for none. Untouched, it is the text that it was given.
 * @param {Labelling & {value: string}} options
 * @returns {Field}
 */
export function hoursField(options) {
  const { name, label, hint, value, required = false, shownIf } = options;
  const given = parseHours(value);
  if (!given)
    return textField({ ...options, hint: "Such as Mon-Fri 06:00-20:00, Sat 08:00-12:00" });

  /** @type {ReturnType<typeof periodRow>[]} */
  let rows = [];
  const add = element("button", { type: "button" }, icon("plus"), "Add hours");
  const node = element("fieldset", { class: "field" }, element("legend", {}, label), add);
  if (hint) node.append(element("small", {}, hint));

  function offerWhatIsAllowed() {
    add.hidden = rows.length >= MOST_PERIODS;
    for (const { remove } of rows) remove.hidden = required && rows.length === 1;
  }

  /** @param {WeeklyPeriod} period */
  function addRow(period) {
    const row = periodRow(period);
    rows.push(row);
    add.before(row.node);
    row.remove.addEventListener("click", () => {
      rows = rows.filter((each) => each !== row);
      row.node.remove();
      offerWhatIsAllowed();
      add.focus();
    });
    offerWhatIsAllowed();
    return row;
  }

  (required && given.length === 0 ? [WORKING_WEEK] : given).forEach(addRow);
  add.addEventListener("click", () => addRow(WORKING_WEEK).node.querySelector("input")?.focus());

  function read() {
    const text = spellHours(rows.map((row) => row.read()));
    // Another spelling would count as a change, after which earlier fixes notify nobody.
    return text === spellHours(given ?? []) ? value : text;
  }
  return { name, node, read, shownIf };
}
