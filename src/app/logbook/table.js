/** @import { LogbookRow } from "../core/types.js" */
/** @import { Book } from "./book.js" */
import { linkTo } from "../core/address.js";
import { byId, element, icon, setChildren, setText } from "../core/dom.js";
import { edgeNote } from "../core/edges.js";
import { count, distance, duration } from "../core/format.js";
import { NO_PERIOD } from "../core/period.js";
import { spellSpan } from "../core/time.js";

const PAGE_ROWS = 200;

/** @param {LogbookRow} row */
function linkToTrip({ vehicle, assigned, device, start, end }) {
  // A range leaves out its end, where the trip's last fix is.
  const to = new Date(Date.parse(end) + 1).toISOString();
  // For a tracker in no vehicle, `vehicle` is a name that another may share.
  const subject = assigned ? vehicle : device;
  return linkTo({ vehicle: subject, ...NO_PERIOD, from: start, to, at: null }, "map");
}

/** @param {LogbookRow} row */
function rowElement(row) {
  /** @type {(name: string, text: string | null) => Element} */
  const words = (name, text) => element("td", { class: name }, text && element("bdi", {}, text));
  /** @type {(name: string, text: string) => Element} */
  const figure = (name, text) => element("td", { class: `number ${name}` }, text);
  const when = spellSpan({ start: Date.parse(row.start), end: Date.parse(row.end) }, true);
  const edges = edgeNote(row);
  const heading = element(
    "th",
    { scope: "row", class: "when" },
    element("a", { href: linkToTrip(row), title: "Show on the map" }, when),
    edges && element("small", {}, edges),
    !row.complete && element("span", { class: "incomplete" }, icon("clock"), "incomplete"),
  );
  return element(
    "tr",
    {},
    heading,
    words("name", row.vehicle),
    words("driver", row.driver),
    words("from", row.from),
    words("to", row.to),
    figure("distance", distance(row.distance_m)),
    figure("driving", duration(row.driving_seconds)),
    figure("widest-only", row.idle_seconds ? duration(row.idle_seconds) : "–"),
    figure("widest-only", row.odometer_m === null ? "–" : distance(row.odometer_m)),
  );
}

/** The log book's rows, shown a page at a time. */
export class LogbookTable {
  /** @type {Book | null} */
  #book = null;
  /** @type {HTMLAnchorElement | null} */
  #opened = null;
  #shown = PAGE_ROWS;
  #body = byId("logbook-rows");

  constructor() {
    byId("logbook-more").addEventListener("click", () => {
      this.#shown += PAGE_ROWS;
      this.#render();
    });
    this.#body.addEventListener("click", ({ target }) => {
      if (!(target instanceof Element)) return;
      this.#opened = target.closest("tr")?.querySelector("a") ?? null;
      // The whole row stands for its link, unless its text is being selected.
      if (!target.closest("a") && getSelection()?.isCollapsed) this.#opened?.click();
    });
  }

  /** @param {Book | null} book */
  show(book) {
    this.#book = book;
    if (!book) this.#shown = PAGE_ROWS;
    this.#render();
  }

  /** Goes back to the trip that was opened on the map. */
  resume() {
    this.#opened?.focus();
  }

  #render() {
    const { rows = [], rowCount = 0 } = this.#book ?? {};
    setChildren(this.#body, rows.slice(0, this.#shown).map(rowElement));

    const shown = this.#body.children.length;
    const progress = `${count(shown)} of ${count(rowCount)} shown`;
    const isCut = shown === rows.length && shown < rowCount;
    byId("logbook-card").hidden = rowCount === 0;
    byId("logbook-more").hidden = shown === rows.length;
    setText(byId("logbook-more"), `Show more (${progress})`);
    setText(
      byId("logbook-cut"),
      isCut
        ? `${progress}. The totals and the downloads cover them all; or choose a vehicle or a shorter period.`
        : "",
    );
  }
}
