// A vehicle's own fields, such as its plate: any number of names, each with a value.
/** @import { Field } from "../editing/fields.js" */
import { element, icon } from "../core/dom.js";
import { quoted } from "../core/format.js";
import { holdText } from "../editing/fields.js";
import { Mistake } from "../editing/refusal.js";

/** Other vehicles' names are offered as empty rows, so that a fleet spells them one way. */
const MOST_OFFERED = 6;

/** @typedef {[name: string, value: string]} Detail */

/**
 * Reads as a list of `Detail`.
 * @param {Record<string, string>} own
 * @param {string[]} namesInFleet
 * @returns {Field}
 */
export function detailsField(own, namesInFleet) {
  /** @type {(() => string)[][]} */
  const pairs = [];
  const rows = element("div", { class: "detail-rows" });

  /** @param {Detail} detail */
  function addRow([name, value]) {
    const number = pairs.length + 1;
    const pair = [
      element("input", { placeholder: "Plate", "aria-label": `Detail ${number}` }),
      element("input", { dir: "auto", "aria-label": `Value ${number}` }),
    ];
    pairs.push([holdText(pair[0], name), holdText(pair[1], value)]);
    rows.append(element("div", { class: "row" }, ...pair));
    return pair[0];
  }

  const offered = namesInFleet.filter((name) => !Object.hasOwn(own, name)).slice(0, MOST_OFFERED);
  Object.entries(own).forEach(addRow);
  for (const name of offered) addRow([name, ""]);
  if (pairs.length === 0) addRow(["", ""]);

  const add = element("button", { type: "button", class: "link" }, icon("plus"), "Add a detail");
  add.addEventListener("click", () => addRow(["", ""]).focus());
  const hint = element(
    "small",
    {},
    "Search finds them, and log books list them. Empty ones are left out.",
  );
  return {
    name: "details",
    node: element(
      "fieldset",
      { class: "field" },
      element("legend", {}, "Details"),
      rows,
      hint,
      add,
    ),
    read: () => pairs.map((pair) => pair.map((read) => read())),
  };
}

/**
 * The change to send, in which "" removes a field.
 * @param {Detail[]} details
 * @param {Record<string, string>} before
 */
export function changedDetails(details, before) {
  const kept = new Map();
  for (const [name, value] of details.filter(([, text]) => text)) {
    if (!name) throw new Mistake(`Say what ${quoted(value)} is, in the box beside it.`);
    if (kept.has(name)) throw new Mistake(`Two details are named ${quoted(name)}.`);
    kept.set(name, value);
  }
  const removed = Object.keys(before).map((name) => [name, ""]);
  return Object.fromEntries([...removed, ...kept]);
}
