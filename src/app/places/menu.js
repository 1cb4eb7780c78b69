/** @import { Map as MapLibre } from "../vendor/maplibre-gl.js" */
/** @import { Place } from "./shape.js" */
/** @import { ZoneList } from "./zone-list.js" */
import { mayDispatch } from "../core/account.js";
import { byId, element } from "../core/dom.js";
import { drawZone, isEditingZone } from "../zone-editing/requests.js";
import { onLongPress } from "./long-press.js";
import { askAboutZone, askWhoIsNear, askWhoWasAt } from "./picking.js";

const MOST_ZONES = 4;
const GAP_PIXELS = 6;

/** What can be asked about a point: on a right-click, a long press or the map's button. */
export class PlaceMenu {
  /** The last press only closed the menu, so it is no click on the map. */
  tookLastPress = false;

  #menu = byId("place-menu");
  /** @type {Element | null} */
  #opener = null;
  #map;
  #zones;

  /**
   * @param {MapLibre} map
   * @param {ZoneList} zones
   */
  constructor(map, zones) {
    this.#map = map;
    this.#zones = zones;
    const surface = map.getCanvasContainer();
    surface.addEventListener("contextmenu", (event) => {
      event.preventDefault();
      this.#openUnder(event);
    });
    onLongPress(surface, (touch) => this.#openUnder(touch));
    byId("ask-here").addEventListener("click", () => {
      const { clientWidth, clientHeight } = map.getContainer();
      this.#open(clientWidth / 2, clientHeight / 2);
    });

    addEventListener("pointerdown", ({ target }) => {
      this.tookLastPress = !this.#menu.hidden;
      if (!(target instanceof Node && this.#menu.contains(target))) this.#menu.hidden = true;
    });
    addEventListener("popstate", () => this.#close());
    // Not when the map only follows a vehicle.
    map.on("movestart", ({ originalEvent }) => originalEvent && this.#close());
    this.#menu.addEventListener("keydown", (event) => this.#handleKey(event));
    // On Windows, the event that follows a right-click may land on the menu that it opened.
    this.#menu.addEventListener("contextmenu", (event) => event.preventDefault());
  }

  /** @param {{clientX: number, clientY: number}} pointer */
  #openUnder({ clientX, clientY }) {
    const { left, top } = this.#map.getContainer().getBoundingClientRect();
    this.#open(clientX - left, clientY - top);
  }

  /**
   * @param {number} left
   * @param {number} top
   */
  #open(left, top) {
    if (isEditingZone.value) return;
    const menu = this.#menu;
    const { lat, lng } = this.#map.unproject([left, top]);
    const items = this.#itemsFor({ lat, lon: lng });
    if (menu.hidden) this.#opener = document.activeElement;
    menu.replaceChildren(...items);
    menu.hidden = false;

    const { clientWidth, clientHeight } = this.#map.getContainer();
    /** @type {(wanted: number, room: number) => string} */
    const within = (wanted, room) => `${Math.max(0, Math.min(wanted + GAP_PIXELS, room))}px`;
    menu.style.left = within(left, clientWidth - menu.offsetWidth);
    menu.style.top = within(top, clientHeight - menu.offsetHeight);
    items[0].focus();
  }

  /** @param {Place} point */
  #itemsFor(point) {
    /** @type {(label: string, ask: () => void) => HTMLElement} */
    const item = (label, ask) => {
      const text = element("bdi", {}, label);
      const button = element("button", { role: "menuitem", tabindex: -1 }, text);
      button.addEventListener("click", () => {
        this.#close();
        ask();
      });
      return button;
    };
    const zones = this.#zones.at(point).slice(0, MOST_ZONES);
    return [
      item("Who was here?", () => askWhoWasAt(point)),
      item("Nearest vehicles", () => askWhoIsNear(point)),
      ...zones.map(({ name }) => item(`Zone: ${name}`, () => askAboutZone(name))),
      ...(mayDispatch() ? [item("Draw a zone here", () => drawZone(point))] : []),
    ];
  }

  #close() {
    const hadFocus = this.#menu.contains(document.activeElement);
    this.#menu.hidden = true;
    if (hadFocus && this.#opener instanceof HTMLElement) this.#opener.focus();
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    const { key } = event;
    if (key === "Escape" || key === "Tab") {
      // Esc would also close the open vehicle.
      event.stopPropagation();
      this.#close();
    } else if (key === "ArrowDown" || key === "ArrowUp") {
      event.preventDefault();
      const items = [...this.#menu.querySelectorAll("button")];
      const current = items.findIndex((item) => item === document.activeElement);
      const step = key === "ArrowDown" ? 1 : -1;
      items.at((current + step) % items.length)?.focus();
    }
  }
}
