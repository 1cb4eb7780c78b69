/** @import { Choice, Labelling } from "../editing/fields.js" */
import { MOST_CHOICES } from "../core/name-select.js";
import { selectField, textField } from "../editing/fields.js";

/**
 * One of some named things: picked from a drop-down or, if they are too many for that, typed.
 * @param {Labelling & {value?: string | null, choices: Choice[], none: string}} options `none` is
 *   the label of the empty choice.
 */
export function nameField({ choices, none, ...field }) {
  if (choices.length > MOST_CHOICES) {
    const hint = field.required ? "Type its name." : `Type its name, or leave this empty: ${none}.`;
    return textField({ ...field, hint });
  }
  /** @type {Choice[]} */
  const all = [["", none], ...choices];
  // Or saving would drop a value that the reader cannot see listed.
  const { value } = field;
  if (value && !all.some(([each]) => each === value)) all.push([value, value]);
  return selectField({ ...field, choices: all });
}
