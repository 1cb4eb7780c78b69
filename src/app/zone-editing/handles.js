// The buttons on a draft's corners and edges, for a mouse, a finger or the keyboard.
/** @import { Pixel } from "../map/markers.js" */
/** @import { Place } from "../places/shape.js" */
/** @import { Drawing } from "./drawing.js" */
/** @import { Handle } from "./handle-list.js" */
import { element } from "../core/dom.js";
import { countCorners } from "./draft.js";
import { keyOf } from "./handle-list.js";
import { metresBetween, roundLength } from "./sphere.js";

/** A press that strays by less is a tap. */
const SLACK_PIXELS = 4;
const STEP_PIXELS = 2;
const LONG_STEP_PIXELS = 20;
/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** The map would take these for its own. The wheel is left to it. */
const KEPT_FROM_MAP = ["mousedown", "touchstart", "touchmove", "click", "dblclick"];

export class Handles {
  layer = element("div", { class: "zone-handles", role: "group", "aria-label": "The outline" });

  /** @type {Map<string, {handle: Handle, button: HTMLButtonElement}>} */
  #shown = new Map();
  #drawing;
  #placeAt;

  /**
   * @param {Drawing} drawing
   * @param {(at: Pixel) => Place} placeAt
   */
  constructor(drawing, placeAt) {
    this.#drawing = drawing;
    this.#placeAt = placeAt;
    const { layer } = this;
    for (const type of KEPT_FROM_MAP) {
      layer.addEventListener(type, (event) => event.stopPropagation());
    }
    layer.addEventListener("pointerdown", (event) => this.#press(event));
    layer.addEventListener("keydown", (event) => this.#handleKey(event));
    layer.addEventListener("click", ({ target, detail }) => {
      const handle = this.#handleOf(target);
      // A pointer's tap is known by its release. This is for keys and screen readers.
      if (handle && detail === 0) this.#tap(handle);
    });
  }

  /**
   * Buttons that stay are moved and not replaced, so that they keep the focus.
   * @param {Handle[]} handles
   */
  show(handles) {
    const hadFocus = this.layer.contains(document.activeElement);
    const wanted = new Set(handles.map(({ key }) => key));
    for (const [key, { button }] of this.#shown) {
      if (wanted.has(key)) continue;
      button.remove();
      this.#shown.delete(key);
    }

    let next = this.layer.firstChild;
    for (const handle of handles) {
      const button = this.#buttonFor(handle);
      if (button === next) next = button.nextSibling;
      else this.layer.insertBefore(button, next);
    }
    if (hadFocus && !this.layer.contains(document.activeElement)) this.#focusChosen();
  }

  /** @param {Handle} handle */
  #buttonFor(handle) {
    const { key, kind, label, at } = handle;
    const button =
      this.#shown.get(key)?.button ??
      element("button", { type: "button", class: `zone-handle ${kind}`, value: key });
    button.ariaLabel = label;
    button.title = label;
    if (kind === "corner") button.ariaCurrent = String(key === this.#chosenKey);
    button.style.translate = `${at.left}px ${at.top}px`;
    this.#shown.set(key, { handle, button });
    return button;
  }

  get #chosenKey() {
    const chosen = this.#drawing.state.value?.chosen;
    return chosen ? keyOf(chosen) : "";
  }

  #focusChosen() {
    this.#shown.get(this.#chosenKey)?.button.focus({ preventScroll: true });
  }

  /** @param {EventTarget | null} target */
  #handleOf(target) {
    return target instanceof HTMLButtonElement ? this.#shown.get(target.value)?.handle : undefined;
  }

  /** @param {PointerEvent} down */
  #press(down) {
    const handle = this.#handleOf(down.target);
    if (!handle || down.button !== 0 || !down.isPrimary) return;
    // By the layer, since a midpoint's button goes as soon as it becomes a corner.
    this.layer.setPointerCapture(down.pointerId);
    const gesture = new AbortController();
    let isDrag = false;
    /** @type {(type: "pointermove" | "pointerup" | "pointercancel", act: (event: PointerEvent) => void) => void} */
    const follow = (type, act) =>
      this.layer.addEventListener(
        type,
        (event) => event.pointerId === down.pointerId && act(event),
        { signal: gesture.signal },
      );

    follow("pointermove", ({ clientX, clientY }) => {
      const across = clientX - down.clientX;
      const downwards = clientY - down.clientY;
      if (!isDrag && Math.hypot(across, downwards) < SLACK_PIXELS) return;
      if (!isDrag) this.#take(handle, gesture);
      isDrag = true;
      this.#move(handle, across, downwards, gesture);
    });
    follow("pointerup", () => {
      gesture.abort();
      if (!isDrag) this.#tap(handle);
    });
    follow("pointercancel", () => gesture.abort());
  }

  /**
   * Makes the handle's corner the chosen one.
   * @param {Handle} handle
   * @param {unknown} [gesture]
   */
  #take({ kind, corner, place }, gesture) {
    if (corner && kind === "midpoint") this.#drawing.insert(corner, place, gesture);
    else this.#drawing.choose(corner);
    this.#focusChosen();
  }

  /**
   * @param {Handle} handle As it was when the move began.
   * @param {number} across
   * @param {number} downwards
   * @param {unknown} gesture
   */
  #move({ kind, at }, across, downwards, gesture) {
    const drawing = this.#drawing;
    const place = this.#placeAt({ left: at.left + across, top: at.top + downwards });
    const centre = drawing.chosenPlace;
    if (kind !== "radius") drawing.moveChosen(place, gesture);
    else if (centre) drawing.resize(roundLength(metresBetween(centre, place)), gesture);
  }

  /** @param {Handle} handle */
  #tap(handle) {
    const { draft, canFinish } = this.#drawing;
    // The second click of a double click lands on the last corner.
    const ends = draft?.kind === "polygon" ? [0, countCorners(draft) - 1] : [];
    if (canFinish && handle.corner && ends.includes(handle.corner.index)) this.#drawing.finish();
    else this.#take(handle);
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    const handle = this.#handleOf(event.target);
    const arrow = ARROWS[event.key];
    const removes = event.key === "Delete" || event.key === "Backspace";
    if (!handle || !(arrow || removes)) return;
    event.preventDefault();
    event.stopPropagation();

    if (arrow) {
      const pixels = event.shiftKey ? LONG_STEP_PIXELS : STEP_PIXELS;
      this.#take(handle, handle.key);
      this.#move(handle, arrow[0] * pixels, arrow[1] * pixels, handle.key);
    } else if (handle.kind === "corner") {
      this.#take(handle);
      this.#drawing.removeChosen();
      this.#focusChosen();
    }
  }
}
