// The draft that is being worked on, the corner that is chosen in it, and the steps that led to it.
/** @import { Place } from "../places/shape.js" */
/** @import { Corner, Draft } from "./draft.js" */
import { Signal } from "../core/signal.js";
import {
  LEAST_CORNERS,
  RADIUS_LIMITS_M,
  canRemoveCorner,
  countCorners,
  insertCorner,
  moveCorner,
  removeCorner,
  ringOf,
} from "./draft.js";

/**
 * @typedef {object} DrawingState
 * @property {Draft} draft
 * @property {Corner | null} chosen
 */

const MOST_UNDONE = 200;

export class Drawing {
  /** Null while no zone is being edited. */
  state = new Signal(/** @type {DrawingState | null} */ (null));

  /** @type {Draft[]} */
  #earlier = [];
  /** @type {unknown} */
  #lastGesture;

  get draft() {
    return this.state.value?.draft ?? null;
  }

  get canUndo() {
    return this.#earlier.length > 0;
  }

  get canFinish() {
    const { draft } = this;
    return draft?.kind === "polygon" && draft.isOpen && countCorners(draft) >= LEAST_CORNERS;
  }

  get canRemoveChosen() {
    const { draft, chosen } = this.state.value ?? {};
    return Boolean(draft?.kind === "polygon" && chosen && canRemoveCorner(draft, chosen));
  }

  /** A circle's centre, or the chosen corner. */
  get chosenPlace() {
    const { draft, chosen } = this.state.value ?? {};
    if (draft?.kind === "circle") return draft.centre;
    return draft && chosen ? ringOf(draft, chosen)[chosen.index] : null;
  }

  /** @param {Draft | null} draft Null ends the drawing. */
  begin(draft) {
    this.#earlier = [];
    this.#lastGesture = undefined;
    this.state.set(draft && { draft, chosen: null });
  }

  /**
   * @param {Draft} draft
   * @param {Corner | null} chosen
   * @param {unknown} [gesture] The changes of one gesture, such as a drag, are undone together.
   */
  change(draft, chosen = null, gesture) {
    const continues = gesture !== undefined && gesture === this.#lastGesture;
    if (this.draft && !continues) this.#earlier.push(this.draft);
    if (this.#earlier.length > MOST_UNDONE) this.#earlier.shift();
    this.#lastGesture = gesture;
    this.state.set({ draft, chosen });
  }

  undo() {
    const draft = this.#earlier.pop();
    this.#lastGesture = undefined;
    if (draft) this.state.set({ draft, chosen: null });
  }

  /** @param {Corner | null} chosen */
  choose(chosen) {
    if (this.draft) this.state.set({ draft: this.draft, chosen });
  }

  /**
   * What a click on the map does.
   * @param {Place} place
   * @param {number} radiusM For a circle that this begins.
   */
  addPoint(place, radiusM) {
    const { draft } = this;
    if (draft?.kind === "circle" && !draft.centre) {
      this.change({ ...draft, centre: place, radiusM });
    } else if (draft?.kind === "polygon" && draft.isOpen) {
      this.insert({ part: 0, ring: 0, index: countCorners(draft) }, place);
    } else {
      this.choose(null);
    }
  }

  finish() {
    const { draft } = this;
    if (draft?.kind === "polygon" && this.canFinish) this.change({ ...draft, isOpen: false });
  }

  /**
   * @param {Corner} corner
   * @param {Place} place
   * @param {unknown} [gesture]
   */
  insert(corner, place, gesture) {
    const { draft } = this;
    if (draft?.kind === "polygon") this.change(insertCorner(draft, corner, place), corner, gesture);
  }

  /**
   * Moves a circle, or the chosen corner.
   * @param {Place} place
   * @param {unknown} [gesture]
   */
  moveChosen(place, gesture) {
    const { draft, chosen } = this.state.value ?? {};
    if (draft?.kind === "circle") this.change({ ...draft, centre: place }, null, gesture);
    else if (draft && chosen) this.change(moveCorner(draft, chosen, place), chosen, gesture);
  }

  /** The corner before it is chosen next, so that several can be removed in a row. */
  removeChosen() {
    const { draft, chosen } = this.state.value ?? {};
    if (draft?.kind !== "polygon" || !chosen || !this.canRemoveChosen) return;
    const rest = removeCorner(draft, chosen);
    const before = { ...chosen, index: Math.max(0, chosen.index - 1) };
    this.change(rest, countCorners(rest) > 0 ? before : null);
  }

  /**
   * @param {number} metres
   * @param {unknown} [gesture]
   */
  resize(metres, gesture) {
    const { draft } = this;
    const radiusM = Math.max(RADIUS_LIMITS_M.least, Math.min(RADIUS_LIMITS_M.most, metres));
    if (draft?.kind === "circle") this.change({ ...draft, radiusM }, null, gesture);
  }
}
