// A list of things to manage. Its rows are changed in place, so a refresh never drops the focus.
/** @import { Child } from "../core/dom.js" */
import { element, icon, setChildren, setText } from "../core/dom.js";
import { count } from "../core/format.js";
import { showMessage } from "./dialog.js";
import { explainRefusal } from "./refusal.js";

const ROWS_AT_A_TIME = 100;
/** More would be slow to draw, and searching finds the rest. */
const MOST_ROWS = 1000;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child | Child[]} cell Listeners on its nodes are not kept.
 */

/** @typedef {{label: string, run: () => unknown, isPrimary?: boolean}} Action */

/**
 * @template Row
 * @typedef {object} TableLayout
 * @property {string} label What it lists, such as "Zones".
 * @property {Column<Row>[]} columns The first names the row.
 * @property {(row: Row) => string} nameOf Tells a screen reader which row a button is for.
 * @property {(row: Row) => (Action | false)[]} [actions]
 */

/** @type {WeakSet<Element>} */
const busyButtons = new WeakSet();

/**
 * Runs an action once however often its button is pressed, and says so if it fails.
 * @param {Element} button
 * @param {Action} action
 */
async function perform(button, { run }) {
  if (busyButtons.has(button)) return;
  busyButtons.add(button);
  try {
    await run();
  } catch (error) {
    showMessage("That did not work", element("p", {}, explainRefusal(error)));
  } finally {
    busyButtons.delete(button);
  }
}

/**
 * @param {string} label
 * @param {() => unknown} run
 */
export function actionButton(label, run) {
  const button = element("button", { type: "button" }, label);
  button.addEventListener("click", () => perform(button, { label, run }));
  return button;
}

/**
 * The button that makes a new thing.
 * @param {string} label
 * @param {() => unknown} run
 */
export function addButton(label, run) {
  const button = actionButton(label, run);
  button.className = "primary";
  button.prepend(icon("plus"));
  return button;
}

/** @param {Child | Child[]} content */
function isolated(content) {
  return [content].flat().map((part) => {
    return part && typeof part === "string" ? element("bdi", {}, part) : part;
  });
}

/** @template Row */
export class RecordTable {
  /** @type {Row[]} */
  #rows = [];
  #limit = ROWS_AT_A_TIME;
  #body = element("tbody");
  #cut = element("span", { class: "muted small" });
  #more = element("button", { class: "link" }, "Show more");
  #footer = element("div", { class: "row spread table-footer" }, this.#cut, this.#more);
  #layout;

  /** @param {TableLayout<Row>} layout */
  constructor(layout) {
    this.#layout = layout;
    const head = element(
      "tr",
      {},
      ...layout.columns.map(({ title }) => element("th", { scope: "col" }, title)),
      layout.actions && element("th", { scope: "col", "aria-label": "Actions" }),
    );
    const table = element("table", { class: "records", "aria-label": layout.label });
    table.append(element("thead", {}, head), this.#body);
    this.node = element("div", { class: "card flush", hidden: "" }, table, this.#footer);

    this.#body.addEventListener("click", ({ target }) => this.#act(target));
    this.#more.addEventListener("click", () => {
      this.#limit += ROWS_AT_A_TIME;
      this.show(this.#rows);
    });
  }

  /** @param {Row[]} rows With none, the table is hidden. */
  show(rows) {
    this.#rows = rows;
    const shown = rows.slice(0, this.#limit);
    setChildren(
      this.#body,
      shown.map((row) => this.#rowOf(row)),
    );
    this.node.hidden = rows.length === 0;
    this.#footer.hidden = shown.length === rows.length;
    this.#more.hidden = this.#limit >= MOST_ROWS;
    setText(this.#cut, `The first ${count(shown.length)} of ${count(rows.length)}`);
  }

  /** @param {Row} row */
  #actionsOf(row) {
    return (this.#layout.actions?.(row) ?? []).filter((action) => action !== false);
  }

  /** @param {Row} row */
  #rowOf(row) {
    const { columns, nameOf, actions } = this.#layout;
    const cells = columns.map(({ title, cell }, index) =>
      index === 0
        ? element("th", { scope: "row" }, ...isolated(cell(row)))
        : element("td", { "data-title": title }, ...isolated(cell(row))),
    );
    const buttons = this.#actionsOf(row).map(({ label, isPrimary }) =>
      element(
        "button",
        { class: isPrimary ? "primary" : "", "aria-label": `${label} ${nameOf(row)}` },
        label,
      ),
    );
    const controls = element("td", { class: "actions" }, element("div", {}, ...buttons));
    return element("tr", {}, ...cells, actions && controls);
  }

  /** @param {EventTarget | null} target */
  #act(target) {
    const button = target instanceof Element && target.closest(".actions button");
    const line = button && button.closest("tr");
    if (!line) return;
    const actions = this.#actionsOf(this.#rows[line.sectionRowIndex]);
    const action = actions.find(({ label }) => label === button.textContent);
    if (action) perform(button, action);
  }
}
