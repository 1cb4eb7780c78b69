// What a spreadsheet would change.
import { element, withCode } from "../core/dom.js";
import { asSentence, count, sentences } from "../core/format.js";
import { RecordTable } from "../editing/record-table.js";

/**
 * @typedef {{field: string, from: string | null, to: string | null}} FieldChange
 * @typedef {{name: string, is_new: boolean, fields: FieldChange[]}} Change
 *
 * @typedef {object} Preview
 * @property {number} added
 * @property {number} changed
 * @property {number} unchanged
 * @property {Change[]} changes
 * @property {boolean} has_more
 * @property {string[]} warnings
 * @property {string} version
 */

/** @param {FieldChange} change */
function fieldLine({ field, from, to }) {
  return element(
    "div",
    {},
    element("bdi", { class: "muted" }, field),
    " ",
    from && element("del", {}, element("bdi", {}, from)),
    from && " → ",
    to ? element("bdi", {}, to) : "nothing",
  );
}

/** @param {Change[]} changes */
function changeTable(changes) {
  /** @type {RecordTable<Change>} */
  const table = new RecordTable({
    label: "Changes to be made",
    nameOf: ({ name }) => name,
    columns: [
      { title: "Name", cell: ({ name }) => name },
      { title: "Will be", cell: ({ is_new }) => (is_new ? "Added" : "Changed") },
      { title: "Values", cell: ({ fields }) => fields.map(fieldLine) },
    ],
  });
  table.show(changes);
  return table.node;
}

/** @param {Preview} preview */
export function summarise({ added, changed, unchanged, changes, has_more }) {
  if (added + changed === 0) return "There is nothing to import: all of it is here already.";
  return sentences(
    `${count(added)} to add, ${count(changed)} to change, ${count(unchanged)} the same.`,
    has_more && `The first ${count(changes.length)} are listed.`,
    "Nothing has been changed yet.",
  );
}

/** @param {Preview} preview */
export function previewDetails({ warnings, changes }) {
  const notes = warnings.map((text) =>
    element("p", { class: "note warning" }, ...withCode(asSentence(text))),
  );
  return [...notes, changeTable(changes)];
}
