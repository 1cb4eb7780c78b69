/** @import { Child } from "../core/dom.js" */
/** @import { SearchKeys } from "../fleet/search.js" */
/** @import { TableLayout } from "./record-table.js" */
import { edits } from "../core/api.js";
import { element, icon, setChildren, setText } from "../core/dom.js";
import { count } from "../core/format.js";
import { Poller } from "../core/poll.js";
import { search, searchKeys } from "../fleet/search.js";
import { RecordTable } from "./record-table.js";

const LEAST_REST_SECONDS = 5;
/** A list of a large fleet is megabytes, so it is read less often. */
const ROWS_PER_SECOND_OF_REST = 500;

/**
 * @template Row
 * @typedef {object} ListSource
 * @property {(signal: AbortSignal) => Promise<Row[]>} load In the order in which they are shown.
 * @property {(row: Row) => (string | null | undefined)[]} [wordsOf] Searched, beside its name.
 * @property {Child[]} [tools] Beside the search, such as the button that adds one.
 * @property {[headline: string, advice: string]} empty
 */

/**
 * A table with a search, which keeps itself current while it is shown. It serves as a section of
 * the Manage page.
 * @template Row
 */
export class RecordList {
  /** @type {Row[] | null} */
  #rows = null;
  /** @type {{row: Row, keys: SearchKeys}[] | null} */
  #searchable = null;
  #isShown = false;
  #search = element("input", { type: "search", placeholder: "Search", autocomplete: "off" });
  #tally = element("span", { class: "muted small", role: "status" });
  #note = element("p", { class: "note", role: "status" });
  #empty = element("div", { class: "card empty" }, "Loading…");
  #poller = new Poller(
    (signal) => this.#load(signal),
    (explanation) => setText(this.#note, explanation),
  );
  #options;
  #table;

  /** @param {TableLayout<Row> & ListSource<Row>} options */
  constructor(options) {
    this.#options = options;
    this.#table = new RecordTable(options);
    this.#search.ariaLabel = `Search ${options.label.toLowerCase()}`;
    const toolbar = element(
      "div",
      { class: "row list-tools" },
      element("label", { class: "search" }, icon("search"), this.#search),
      this.#tally,
      element("div", { class: "row at-end" }, ...(options.tools ?? [])),
    );
    this.node = element("div", { class: "stack" }, toolbar, this.#note);
    this.node.append(this.#table.node, this.#empty);

    this.#search.addEventListener("input", () => this.#render());
    edits.watch(() => this.refresh());
  }

  show() {
    this.#isShown = true;
    this.refresh();
  }

  hide() {
    this.#isShown = false;
    this.#poller.stop();
  }

  refresh() {
    if (this.#isShown) this.#poller.restart();
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    const rows = await this.#options.load(signal);
    signal.throwIfAborted();
    this.#rows = rows;
    this.#searchable = null;
    setText(this.#note, "");
    this.#render();
    return Math.max(LEAST_REST_SECONDS, rows.length / ROWS_PER_SECOND_OF_REST);
  }

  /** @param {Row[]} rows */
  #matching(rows) {
    const { nameOf, wordsOf } = this.#options;
    if (!this.#search.value.trim()) return rows;
    this.#searchable ??= rows.map((row) => {
      const words = (wordsOf?.(row) ?? []).flatMap((word) => word || []);
      return { row, keys: searchKeys(nameOf(row), "", words) };
    });
    return search(this.#searchable, this.#search.value).map(({ row }) => row);
  }

  #render() {
    if (!this.#rows) return;
    const total = this.#rows.length;
    const found = this.#matching(this.#rows);
    this.#table.show(found);
    const share = found.length === total ? "" : `${count(found.length)} of `;
    setText(this.#tally, total === 0 ? "" : `${share}${count(total)} in all`);

    const [headline, advice] =
      total === 0 ? this.#options.empty : ["Nothing matches", "Try fewer or other words."];
    setChildren(this.#empty, [element("strong", {}, headline), element("p", {}, advice)]);
    this.#empty.hidden = found.length > 0;
  }
}
