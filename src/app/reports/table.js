/** @import { ReportRow } from "../core/types.js" */
/** @import { Column } from "./columns.js" */
import { address, amend, linkTo, watchAddress } from "../core/address.js";
import { byId, element, icon, setChildren, setText } from "../core/dom.js";
import { compareNames, count } from "../core/format.js";
import { subjectOf } from "./by-vehicle.js";
import { COLUMNS, textOf } from "./columns.js";

const PAGE_ROWS = 200;
const DEFAULT_SORT = "-distance";

function currentSort() {
  const sort = address.value.params.sort ?? DEFAULT_SORT;
  const column = COLUMNS.find(({ key }) => key === sort.replace(/^-/, "")) ?? COLUMNS[0];
  return { column, descending: sort.startsWith("-") };
}

/** The table's order, as the server's `sort` takes it. */
export function sortQuery() {
  const { column, descending } = currentSort();
  return `${descending ? "-" : ""}${column.key}`;
}

/** The report's rows, sorted as the address says and shown a page at a time. */
export class ReportTable {
  /** @type {ReportRow[]} */
  #rows = [];
  /** @type {Record<string, string | null>} */
  #period = {};
  #shown = PAGE_ROWS;

  constructor() {
    for (const column of COLUMNS) {
      const button = element("button", {}, column.title);
      if (column.hint) button.title = column.hint;
      button.addEventListener("click", () => {
        const sort = currentSort();
        const descending =
          sort.column === column ? !sort.descending : column.className.includes("number");
        amend({ sort: `${descending ? "-" : ""}${column.key}` });
      });
      byId("report-head").append(element("th", { scope: "col", class: column.className }, button));
    }
    byId("report-more").addEventListener("click", () => {
      this.#shown += PAGE_ROWS;
      this.#render();
    });
    watchAddress(sortQuery, () => this.#render());
  }

  /**
   * @param {ReportRow[]} rows
   * @param {Record<string, string | null>} period The address of this period on the map.
   */
  show(rows, period) {
    if (rows.length === 0) this.#shown = PAGE_ROWS;
    [this.#rows, this.#period] = [rows, period];
    this.#render();
  }

  #render() {
    const { column, descending } = currentSort();
    const columns = COLUMNS.filter(({ optional, value }) => !optional || this.#rows.some(value));
    COLUMNS.forEach((each, index) => {
      const order = descending ? "descending" : "ascending";
      const heading = byId("report-head").children[index];
      heading.ariaSort = each === column ? order : null;
      heading.toggleAttribute("hidden", !columns.includes(each));
    });
    const rows = this.#rows.toSorted((a, b) => {
      const [first, second] = (descending ? [b, a] : [a, b]).map(column.value);
      return typeof first === "number" ? first - Number(second) : compareNames(first, `${second}`);
    });
    const longest = rows.reduce((most, row) => Math.max(most, row.distance_m), 1);
    const page = rows.slice(0, this.#shown);
    setChildren(
      byId("report-rows"),
      page.map((row) => this.#rowElement(row, columns, longest)),
    );

    byId("report-card").hidden = rows.length === 0;
    byId("report-more").hidden = page.length === rows.length;
    setText(
      byId("report-more"),
      `Show more (${count(page.length)} of ${count(rows.length)} shown)`,
    );
  }

  /**
   * @param {ReportRow} row
   * @param {Column[]} columns
   * @param {number} longest
   */
  #rowElement(row, columns, longest) {
    const href = linkTo({ vehicle: subjectOf(row), ...this.#period, at: null }, "map");
    const heading = element(
      "th",
      { scope: "row" },
      element("a", { href }, element("bdi", {}, textOf(COLUMNS[0], row))),
      !row.complete && element("span", { class: "incomplete" }, icon("clock"), "incomplete"),
    );
    const cells = columns.slice(1).map((column) => {
      const cell = element("td", { class: column.className }, textOf(column, row));
      if (column.key === "distance") {
        cell.classList.add("with-bar");
        cell.style.setProperty("--share", (row.distance_m / longest).toFixed(3));
      }
      return cell;
    });
    return element("tr", {}, heading, ...cells);
  }
}
