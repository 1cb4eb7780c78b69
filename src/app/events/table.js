/** @import { FleetEvent } from "../core/types.js" */
/** @import { Catalogue } from "../fleet/catalogue.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
import { mayDispatch } from "../core/account.js";
import { address } from "../core/address.js";
import { byId, element, setChildren } from "../core/dom.js";
import { duration } from "../core/format.js";
import { dayAndMonth, exactTime } from "../core/time.js";
import { acknowledgeButton, handleAcknowledging } from "./acknowledge.js";
import { isUrgent } from "./kinds.js";
import { linkToEvent } from "./link.js";
import { marksOf, placeOf, spanOf } from "./wording.js";

/**
 * @param {string} name
 * @param {string | null} text
 */
const textCell = (name, text) => element("td", { class: name }, text && element("bdi", {}, text));

/**
 * @param {FleetEvent} event
 * @param {Catalogue} catalogue
 */
function rowElement(event, catalogue) {
  const { start, end } = spanOf(event);
  const link = element(
    "a",
    { href: linkToEvent(event, catalogue), title: "Show on the map" },
    `${dayAndMonth(start)}, ${exactTime(start)}`,
  );
  const what = element(
    "td",
    { class: isUrgent(event) ? "what urgent" : "what" },
    element("bdi", {}, event.summary),
    end > start && element("span", { class: "muted" }, ` · ${duration((end - start) / 1000)}`),
    ...marksOf(event).flatMap((mark) => [" ", element("span", { class: "mark" }, mark)]),
    mayDispatch() && isUrgent(event) && !event.acknowledged && acknowledgeButton([event]),
  );
  return element(
    "tr",
    {},
    element("th", { scope: "row", class: "when" }, link),
    textCell("name", event.vehicle),
    what,
    textCell("where", placeOf(event)),
    textCell("rule", event.rule),
  );
}

/** The rows of the Events page, newest first. */
export class EventsTable {
  /** @type {FleetEvent[]} */
  #events = [];
  /** @type {HTMLAnchorElement | null} */
  #opened = null;
  #body = byId("events-rows");
  #fleet;

  /** @param {Fleet} fleet */
  constructor(fleet) {
    this.#fleet = fleet;
    fleet.catalogue.watch(() => address.value.view === "events" && this.#render());
    handleAcknowledging(this.#body);
    this.#body.addEventListener("click", ({ target }) => {
      if (!(target instanceof Element) || target.closest("button")) return;
      this.#opened = target.closest("tr")?.querySelector("a") ?? null;
      // The whole row stands for its link, unless its text is being selected.
      if (!target.closest("a") && getSelection()?.isCollapsed) this.#opened?.click();
    });
  }

  /** @param {FleetEvent[]} events In order of time. */
  show(events) {
    this.#events = [...events].reverse();
    this.#render();
  }

  /** Goes back to the event that was opened on the map. */
  resume() {
    this.#opened?.focus();
  }

  #render() {
    const rows = this.#events.map((event) => rowElement(event, this.#fleet.catalogue.value));
    setChildren(this.#body, rows);
    byId("events-card").hidden = rows.length === 0;
  }
}
