// The editor's controls for the outline: its kind, the steps of drawing, and its exact figures.
/** @import { Draft } from "./draft.js" */
/** @import { Drawing } from "./drawing.js" */
/** @import { DrawingSurface } from "./surface.js" */
import { element, setPressed, setText, setValue } from "../core/dom.js";
import { coordinates } from "../core/format.js";
import { toLength, units } from "../core/units.js";
import { labelledField, remark } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { RADIUS_LIMITS_M, emptyDraft, isEmpty } from "./draft.js";
import { nameCorner } from "./handle-list.js";
import { instructionsFor, spellPartsAndHoles } from "./instructions.js";

const WITHOUT_MAP = "This browser cannot draw the map. A circle can still be typed in below.";
const COORDINATES = /^\s*(-?\d+(?:\.\d+)?)\s*[,\s]\s*(-?\d+(?:\.\d+)?)\s*$/;
const NO_COORDINATES = "Type a latitude and a longitude, such as 43.7731, 11.2560.";

/** @param {string} text */
function parsePlace(text) {
  const [, lat, lon] = (COORDINATES.exec(text) ?? []).map(Number);
  return Math.abs(lat) <= 90 && Math.abs(lon) <= 180 ? { lat, lon } : null;
}

/**
 * @param {string} label
 * @param {() => unknown} act
 */
export function button(label, act) {
  const node = element("button", { type: "button" }, label);
  node.addEventListener("click", act);
  return node;
}

/** @param {string} pieces */
function confirmLosing(pieces) {
  return openForm({
    title: "Draw it again from nothing?",
    submit: "Draw again",
    isDestructive: true,
    fields: () => [remark(`This zone has ${pieces}. One plain outline will take their place.`)],
    save: async () => true,
  });
}

export class OutlineControls {
  #circle = button("Circle", () => this.#chooseKind("circle"));
  #polygon = button("Polygon", () => this.#chooseKind("polygon"));
  #instructions = element("p", { class: "zone-instructions", role: "status" });
  #finish = button("Finish", () => this.#drawing.finish());
  #undo = button("Undo", () => this.#drawing.undo());
  #remove = button("Remove corner", () => this.#drawing.removeChosen());
  #clear = button("Clear", () => this.#beginAgain(this.#drawing.draft?.kind ?? "circle"));
  #place = element("input", { placeholder: "Latitude, longitude", autocomplete: "off" });
  #placeField = labelledField({ name: "place", label: "Middle" }, this.#place, () => null).node;
  #radius = element("input", {
    type: "number",
    step: "any",
    min: Math.floor(toLength(RADIUS_LIMITS_M.least)),
    max: Math.ceil(toLength(RADIUS_LIMITS_M.most)),
  });
  #radiusField = labelledField(
    { name: "radius", label: `Radius (${units.length})`, required: true },
    this.#radius,
    () => null,
  ).node;
  /** @type {HTMLInputElement | null} The field whose text is being applied, and must stay as typed. */
  #typedIn = null;
  #drawing;
  #surface;
  #onTypedPlace;

  /**
   * @param {Drawing} drawing
   * @param {DrawingSurface | null} surface
   * @param {() => void} onTypedPlace It may be out of sight.
   */
  constructor(drawing, surface, onTypedPlace) {
    this.#drawing = drawing;
    this.#surface = surface;
    this.#onTypedPlace = onTypedPlace;
    const kinds = element("div", { class: "segments", role: "group", "aria-label": "Shape" });
    kinds.append(this.#circle, this.#polygon);
    kinds.hidden = !surface;
    const steps = [this.#finish, this.#undo, this.#remove, this.#clear];
    this.steps = element("div", { class: "zone-outline" }, kinds, this.#instructions);
    this.steps.append(element("div", { class: "row zone-steps" }, ...steps));
    this.figures = element("div", { class: "zone-figures" }, this.#placeField, this.#radiusField);

    this.#place.addEventListener("change", () => this.#applyPlace());
    this.#place.addEventListener("input", () => this.#place.setCustomValidity(""));
    this.#radius.addEventListener("input", () => this.#applyRadius());
    drawing.state.watch(() => this.#render());
    surface?.isCrowded.watch(() => this.#render());
  }

  /** @param {Draft["kind"]} kind */
  #chooseKind(kind) {
    if (kind !== this.#drawing.draft?.kind) this.#beginAgain(kind);
  }

  /** @param {Draft["kind"]} kind */
  async #beginAgain(kind) {
    const { draft } = this.#drawing;
    const pieces = draft?.kind === "polygon" && spellPartsAndHoles(draft);
    if (pieces && !(await confirmLosing(pieces))) return;
    this.#drawing.change(emptyDraft(kind));
    this.#surface?.focus();
  }

  #applyPlace() {
    const place = parsePlace(this.#place.value);
    this.#place.setCustomValidity(place ? "" : NO_COORDINATES);
    if (!place) return;
    this.#drawing.moveChosen(place);
    this.#onTypedPlace();
  }

  #applyRadius() {
    if (!this.#radius.validity.valid) return;
    this.#typedIn = this.#radius;
    this.#drawing.resize(this.#radius.valueAsNumber * units.metresPerLength, this.#radius);
    this.#typedIn = null;
  }

  #render() {
    const drawing = this.#drawing;
    if (!drawing.state.value) return;
    const { draft, chosen } = drawing.state.value;
    const isCircle = draft.kind === "circle";
    setPressed(this.#circle, isCircle);
    setPressed(this.#polygon, !isCircle);
    const isCrowded = this.#surface?.isCrowded.value ?? false;
    setText(this.#instructions, this.#surface ? instructionsFor(draft, isCrowded) : WITHOUT_MAP);

    this.#finish.hidden = isCircle || !draft.isOpen;
    this.#finish.disabled = !drawing.canFinish;
    this.#undo.disabled = !drawing.canUndo;
    this.#remove.hidden = isCircle || draft.isOpen;
    this.#remove.disabled = !drawing.canRemoveChosen;
    this.#clear.disabled = isEmpty(draft);

    const place = drawing.chosenPlace;
    const label = !isCircle && chosen ? nameCorner(draft, chosen) : "Middle";
    this.#placeField.hidden = !isCircle && !chosen;
    this.#placeField.querySelector("label")?.replaceChildren(label);
    this.#place.setCustomValidity("");
    setValue(this.#place, place ? coordinates(place) : "");

    this.#radiusField.hidden = !isCircle;
    this.#radius.disabled = !isCircle;
    if (isCircle && this.#typedIn !== this.#radius) {
      setValue(this.#radius, String(Number(toLength(draft.radiusM).toFixed(1))));
    }
  }
}
