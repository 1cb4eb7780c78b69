/** @import { Field, Labelling } from "../editing/fields.js" */
import { element } from "../core/dom.js";
import { labelledField } from "../editing/fields.js";
import { TIME_UNITS, spellTime, timeUnitOf } from "./rule-wording.js";

const HOUR_SECONDS = 3600;

/**
 * A number and its unit, which read as whole seconds.
 * @param {Labelling & {value: number, least: number, most: number}} options In seconds.
 * @returns {Field}
 */
export function durationField({ value, least, most, ...labelling }) {
  const amount = element("input", { type: "number", step: "any", min: 0 });
  const options = TIME_UNITS.filter(({ seconds }) => seconds < most).map(({ name, seconds }) =>
    element("option", { value: seconds }, `${name}s`),
  );
  const unit = element("select", { "aria-label": `${labelling.label}: unit` }, ...options);
  const largest = timeUnitOf(value).seconds;
  const firstUnit = largest < most ? largest : HOUR_SECONDS;
  amount.value = String(value / firstUnit);
  unit.value = String(firstUnit);

  const read = () => Math.round(amount.valueAsNumber * Number(unit.value));
  const field = labelledField({ ...labelling, required: true }, amount, read);
  const row = element("div", { class: "row" });
  amount.replaceWith(row);
  row.append(amount, unit);
  row.addEventListener("input", () => {
    const isOutside = read() < least || read() > most;
    amount.setCustomValidity(isOutside ? `From ${spellTime(least)} to ${spellTime(most)}.` : "");
  });
  return field;
}
