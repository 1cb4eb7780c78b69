// One zone's editing, from opening to saving. The drawing stays until it is saved or given up, also
// behind another view, and an edit that somebody else made meanwhile is never written over.
/** @import { LiveMap } from "../map/map.js" */
/** @import { Draft } from "./draft.js" */
/** @import { SavedZone } from "./records.js" */
/** @import { EditorRequest } from "./requests.js" */
import { mayDispatch } from "../core/account.js";
import { address, linkTo } from "../core/address.js";
import { ApiError, send } from "../core/api.js";
import { byId, element, icon } from "../core/dom.js";
import { quoted } from "../core/format.js";
import { NO_PERIOD } from "../core/period.js";
import { showMessage } from "../editing/dialog.js";
import { remark } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { announce } from "../editing/notice.js";
import { Mistake, explainRefusal, hasCode } from "../editing/refusal.js";
import { askAboutZone } from "../places/picking.js";
import { NO_PLACE } from "../places/question.js";
import { draftOf, emptyDraft, isEmpty, outlineOf, shapeOf } from "./draft.js";
import { Drawing } from "./drawing.js";
import { OutlineControls } from "./outline-controls.js";
import { EditorPanel } from "./panel.js";
import { deleteZone, loadZone } from "./records.js";
import { drawZone, editorRequest, isEditingZone } from "./requests.js";

const NO_CENTRE = "Put the circle on the map first.";
const TOO_FEW_CORNERS = "Put at least three corners on the map first.";
const CROSSED = "The outline crosses itself. Move or remove a corner, so that no two edges cross.";
const CHANGED =
  "Somebody else changed this zone while you had it open, so your changes were not saved.";
const LOADED = "This is their version. Change it and save, or press Undo for your own outline.";
const GONE = "Somebody else has deleted this zone, so your changes were not saved.";
/** Close enough to place a corner on a gate. */
const CLOSEST_ZOOM = 17;

/** Clears the map's side for the panel, from whichever view is shown. */
async function showMapAlone() {
  const { view, params } = address.value;
  if (view === "map" && !params.vehicle && !params.zone && !params.near) return;
  const arrival = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
  const nothingOpen = { ...NO_PERIOD, ...NO_PLACE, vehicle: null, since: null, until: null };
  location.hash = linkTo(nothingOpen, "map");
  await arrival;
}

class ZoneEditor {
  #drawing = new Drawing();
  /** @type {SavedZone | null} Null for a new zone. */
  #saved = null;
  /** @type {{draft: Draft | null, values: string}} To tell whether there is anything to lose. */
  #atFirst = { draft: null, values: "" };
  /** @type {Element | null} */
  #opener = null;
  #map;
  #surface;
  #panel;

  /** @param {LiveMap | null} map */
  constructor(map) {
    this.#map = map;
    this.#surface = map?.drawingSurface(this.#drawing) ?? null;
    const outline = new OutlineControls(this.#drawing, this.#surface, () => this.#showDraft());
    this.#panel = new EditorPanel(outline, {
      save: () => this.#save(),
      cancel: () => this.#cancel(),
      remove: () => this.#remove(),
    });
    // First, so that this Esc closes nothing else.
    addEventListener("keydown", (event) => this.#handleKey(event), { capture: true });
    addEventListener("beforeunload", (event) => {
      // A page whose session has ended is hidden, and must not be held back.
      if (this.#hasChanges && !document.body.hidden) event.preventDefault();
    });
  }

  /** @param {EditorRequest} request */
  async open({ name, centre }) {
    if (!(await this.#mayDiscard())) return;
    const saved = name === undefined ? null : await loadZone(name);
    if (saved === undefined) throw new Mistake("Somebody has deleted it.");
    this.#opener = document.activeElement;
    await showMapAlone();

    this.#map?.camera.following.set(false);
    isEditingZone.set(true);
    this.#drawing.begin(saved ? draftOf(saved) : emptyDraft("circle"));
    this.#startFrom(saved);
    if (saved) this.#showDraft();
    if (centre && this.#surface) this.#drawing.addPoint(centre, this.#surface.newRadiusM);
  }

  /** @param {SavedZone | null} saved */
  #startFrom(saved) {
    this.#saved = saved;
    this.#panel.open(saved);
    this.#atFirst = { draft: this.#drawing.draft, values: JSON.stringify(this.#panel.values) };
  }

  #showDraft() {
    const shape = this.#drawing.draft && shapeOf(this.#drawing.draft);
    if (shape) this.#map?.camera.fit(shape.corners, { maxZoom: CLOSEST_ZOOM, animate: false });
  }

  get #hasChanges() {
    const { draft } = this.#drawing;
    if (!draft) return false;
    const isRedrawn = draft !== this.#atFirst.draft && !isEmpty(draft);
    return isRedrawn || JSON.stringify(this.#panel.values) !== this.#atFirst.values;
  }

  async #mayDiscard() {
    // Once the request has left, it is too late.
    if (this.#panel.isSaving) return false;
    if (!this.#hasChanges) return true;
    const what = this.#saved ? `Your changes to ${quoted(this.#saved.name)}` : "Your new zone";
    return openForm({
      title: "Discard the drawing?",
      submit: "Discard",
      isDestructive: true,
      fields: () => [remark(`${what} will not be saved.`)],
      save: async () => true,
    });
  }

  /** @param {string} [shown] The zone whose own panel comes next. */
  #close(shown) {
    this.#drawing.begin(null);
    this.#panel.close();
    isEditingZone.set(false);
    if (address.value.view !== "map") return;
    if (shown) askAboutZone(shown);
    else if (this.#opener instanceof HTMLElement && this.#opener.offsetParent) this.#opener.focus();
    else byId("fleet-list").focus();
  }

  async #cancel() {
    if (await this.#mayDiscard()) this.#close(this.#saved?.name);
  }

  async #remove() {
    if (this.#saved && (await deleteZone(this.#saved))) this.#close();
  }

  async #save() {
    const { draft } = this.#drawing;
    const outline = draft && outlineOf(draft);
    if (!outline) return this.#panel.say(draft?.kind === "circle" ? NO_CENTRE : TOO_FEW_CORNERS);
    this.#panel.say("");
    const saved = this.#saved;
    const { name, group } = this.#panel.values;
    const identity = saved ? { name: saved.name, version: saved.version } : { name };
    const body = { ...identity, group: group || null, ...outline };
    try {
      /** @type {SavedZone} */
      const zone = await send(saved ? "PUT" : "POST", "zones", { body });
      announce(`Saved the zone ${quoted(zone.name)}.`);
      return this.#close(zone.name);
    } catch (error) {
      return this.#explain(error, body.name);
    }
  }

  /**
   * @param {unknown} error
   * @param {string} name
   */
  #explain(error, name) {
    const panel = this.#panel;
    const explanation = explainRefusal(error);
    if (hasCode(error, "changed")) {
      const remedy = { label: "Load their version", run: () => this.#loadTheirs(name) };
      panel.say(CHANGED, { remedy });
    } else if (this.#saved && error instanceof ApiError && error.status === 404) {
      this.#offerAsNew(name);
    } else if (hasCode(error, "exists")) {
      panel.say(`There is already a zone called ${quoted(name)}. Choose another name.`);
    } else {
      panel.say(explanation.endsWith("outer ring crosses itself.") ? CROSSED : explanation);
    }
  }

  /** @param {string} name */
  #offerAsNew(name) {
    const run = () => {
      this.#saved = null;
      this.#panel.open(null, { ...this.#panel.values, name });
    };
    this.#panel.say(GONE, { remedy: { label: "Keep it as a new zone", run } });
  }

  /** @param {string} name */
  async #loadTheirs(name) {
    const mine = this.#saved;
    try {
      const theirs = await loadZone(name);
      // The editor may have moved on meanwhile.
      if (!this.#drawing.draft || this.#saved !== mine) return;
      if (theirs) this.#showTheirs(theirs);
      else this.#offerAsNew(name);
    } catch (error) {
      this.#explain(error, name);
    }
  }

  /** @param {SavedZone} theirs */
  #showTheirs(theirs) {
    this.#drawing.change(draftOf(theirs));
    this.#startFrom(theirs);
    this.#showDraft();
    this.#panel.say(LOADED, { tone: "warning" });
  }

  /** @param {KeyboardEvent} event */
  #handleKey(event) {
    const { view, params } = address.value;
    // An open vehicle goes first.
    const isForemost = view === "map" && !params.vehicle && !document.querySelector("dialog[open]");
    if (!this.#drawing.draft || !isForemost) return;
    const isUndo = event.key === "z" && (event.ctrlKey || event.metaKey);
    if (event.key === "Escape") {
      event.preventDefault();
      event.stopPropagation();
      this.#cancel();
    } else if (isUndo && !(event.target instanceof HTMLInputElement)) {
      event.preventDefault();
      this.#drawing.undo();
    }
  }
}

/** @param {LiveMap | null} map */
export function startZoneEditor(map) {
  if (!mayDispatch()) return;
  const editor = new ZoneEditor(map);
  editorRequest.watch((request) => {
    if (!request) return;
    editor.open(request).catch((error) => {
      showMessage("The zone cannot be opened", element("p", {}, explainRefusal(error)));
    });
  });

  const label = "Draw a zone";
  const draw = element("button", { id: "draw-zone", class: "square", title: label }, icon("edit"));
  draw.ariaLabel = label;
  draw.addEventListener("click", () => drawZone());
  byId("map-buttons").append(draw);
}
