// The plain kinds of field. Any object of the shape `Field` can stand beside them in a form.
/** @import { Child } from "../core/dom.js" */
import { element } from "../core/dom.js";
import { uniqueId } from "./dialog.js";

/**
 * @typedef {Record<string, any>} Values What each field of a form reads, by its name.
 *
 * @typedef {object} Field
 * @property {HTMLElement} node
 * @property {string} [name]
 * @property {() => unknown} [read]
 * @property {(values: Values) => boolean} [shownIf] While hidden, it is neither checked nor saved.
 *
 * @typedef {object} Labelling
 * @property {string} name
 * @property {string} label
 * @property {string} [hint]
 * @property {boolean} [required]
 * @property {Field["shownIf"]} [shownIf]
 *
 * @typedef {[value: string, label: string]} Choice
 * @typedef {string | {value: string, label: string}} Suggestion
 */

/**
 * @param {Labelling} labelling
 * @param {HTMLInputElement | HTMLSelectElement} control
 * @param {() => unknown} read
 * @returns {Field}
 */
export function labelledField({ name, label, hint, required = false, shownIf }, control, read) {
  control.id = uniqueId();
  control.required = required;
  const node = element("div", { class: "field" }, element("label", { for: control.id }, label));
  node.append(control);
  if (hint) {
    const help = element("small", { id: uniqueId() }, hint);
    control.setAttribute("aria-describedby", help.id);
    node.append(help);
  }
  return { name, node, read, shownIf };
}

/** @param {Suggestion} suggestion */
const suggestedOption = (suggestion) =>
  element("option", typeof suggestion === "string" ? { value: suggestion } : suggestion);

/**
 * Puts a text in a box, and gives a function that reads it without outer spaces. Until it is edited
 * it reads exactly as it was given, since a box drops line breaks.
 * @param {HTMLInputElement} input
 * @param {string} text
 */
export function holdText(input, text) {
  input.value = text;
  const shown = input.value;
  return () => (input.value === shown ? text : input.value.trim());
}

/**
 * Reads as text without outer spaces, which a password keeps.
 * @param {Labelling & {
 *   value?: string | null,
 *   type?: "text" | "password" | "date" | "time" | "datetime-local",
 *   attributes?: Record<string, string | number>,
 *   suggestions?: Suggestion[] | Promise<Suggestion[]>,
 * }} options
 */
export function textField(options) {
  const { value, type = "text", attributes, suggestions } = options;
  const input = element("input", { type, autocomplete: "off", spellcheck: "false", ...attributes });
  const readText = holdText(input, value ?? "");
  if (type === "text") input.dir = "auto";
  if (type === "text" && options.required) input.pattern ||= ".*\\S.*";
  const read = () => (type === "password" ? input.value : readText());
  const field = labelledField(options, input, read);
  if (suggestions) {
    const list = element("datalist", { id: uniqueId() });
    input.setAttribute("list", list.id);
    field.node.append(list);
    Promise.resolve(suggestions).then((all) => list.append(...all.map(suggestedOption)));
  }
  return field;
}

/**
 * Reads as a number, or as null when it is empty.
 * @param {Labelling & {value?: number | null, attributes?: Record<string, string | number>}} options
 */
export function numberField(options) {
  const input = element("input", { type: "number", step: "any", ...options.attributes });
  input.value = String(options.value ?? "");
  return labelledField(options, input, () => (input.value === "" ? null : input.valueAsNumber));
}

/** @param {Labelling & {value?: string | null, choices: Choice[]}} options */
export function selectField(options) {
  const choices = options.choices.map(([value, label]) => element("option", { value }, label));
  const select = element("select", {}, ...choices);
  select.selectedIndex = Math.max(
    0,
    choices.findIndex(({ value }) => value === options.value),
  );
  return labelledField(options, select, () => select.value);
}

/**
 * @param {string} label
 * @param {boolean} isChecked
 */
function checkbox(label, isChecked) {
  const input = element("input", { type: "checkbox" });
  input.checked = isChecked;
  return { input, node: element("label", { class: "check" }, input, element("bdi", {}, label)) };
}

/**
 * Reads as true or false. One that is required must be ticked.
 * @param {Labelling & {value?: boolean}} options
 * @returns {Field}
 */
export function checkField({ name, label, hint, value = false, required = false, shownIf }) {
  const { input, node: box } = checkbox(label, value);
  input.required = required;
  const node = element("div", { class: "field" }, box, hint && element("small", {}, hint));
  return { name, node, read: () => input.checked, shownIf };
}

/**
 * Reads as the list of the values that are ticked.
 * @param {Labelling & {value?: string[], choices: Choice[]}} options
 * @returns {Field}
 */
export function checklistField({ name, label, hint, value = [], choices, shownIf }) {
  const boxes = choices.map(([each, text]) => checkbox(text, value.includes(each)));
  const node = element(
    "fieldset",
    { class: "field" },
    element("legend", {}, label),
    element("div", { class: "checklist" }, ...boxes.map((box) => box.node)),
    hint && element("small", {}, hint),
  );
  const read = () => choices.filter((_, index) => boxes[index].input.checked).map(([each]) => each);
  return { name, node, read, shownIf };
}

/**
 * Words between the fields.
 * @param {Child | Child[]} content
 * @param {{isWarning?: boolean, shownIf?: Field["shownIf"]}} [options]
 * @returns {Field}
 */
export function remark(content, { isWarning = false, shownIf } = {}) {
  const node = element("p", isWarning ? { class: "note warning" } : {}, ...[content].flat());
  return { node, shownIf };
}
