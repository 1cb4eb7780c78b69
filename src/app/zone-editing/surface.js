// The map's part in editing a zone: it shows the draft, and turns clicks into points.
/** @import { Pixel } from "../map/markers.js" */
/** @import { Map as MapLibre } from "../vendor/maplibre-gl.js" */
/** @import { Draft } from "./draft.js" */
/** @import { Drawing } from "./drawing.js" */
import { element } from "../core/dom.js";
import { Signal } from "../core/signal.js";
import { toLength, units } from "../core/units.js";
import { clearedPen } from "../map/canvas.js";
import { Viewport } from "../map/mercator.js";
import { PALETTES } from "../map/palette.js";
import { paintShape, placeOnScreen } from "../map/zone-layer.js";
import { theme } from "../shell/theme.js";
import { shapeOf } from "./draft.js";
import { listHandles, pixelOf } from "./handle-list.js";
import { Handles } from "./handles.js";
import { metresBetween } from "./sphere.js";

/** A new circle is about this large on the screen, so that both of its handles can be reached. */
const NEW_RADIUS_PIXELS = 70;

/** @param {Draft | null} draft */
const awaitsPoint = (draft) => (draft?.kind === "circle" ? !draft.centre : Boolean(draft?.isOpen));

/** @param {number} degrees As finely as the server keeps them. */
const rounded = (degrees) => Number(degrees.toFixed(7));

export class DrawingSurface {
  /** Too many corners are in view for each to have a handle. */
  isCrowded = new Signal(false);

  #canvas = element("canvas", { id: "zone-draft", "aria-hidden": "true" });
  /** @type {Pixel | null} Where the mouse is, for the line that leads to it. */
  #pointer = null;
  #map;
  #drawing;
  #handles;

  /**
   * @param {MapLibre} map
   * @param {Drawing} drawing
   */
  constructor(map, drawing) {
    this.#map = map;
    this.#drawing = drawing;
    this.#handles = new Handles(drawing, (at) => this.#placeAt(at));
    map.getCanvasContainer().append(this.#canvas, this.#handles.layer);
    map.on("render", () => this.#draw());
    drawing.state.watch(() => this.#followDrawing());
    this.#listen();
  }

  /** Gives the keyboard to the map, where Enter places a point. */
  focus() {
    this.#map.getCanvas().focus();
  }

  /** A round radius that suits the scale of the map. */
  get newRadiusM() {
    const { left, top } = this.#middle;
    const edge = this.#placeAt({ left: left + NEW_RADIUS_PIXELS, top });
    const length = toLength(metresBetween(this.#placeAt({ left, top }), edge));
    return Number(length.toPrecision(1)) * units.metresPerLength;
  }

  get #middle() {
    const { clientWidth, clientHeight } = this.#map.getContainer();
    return { left: clientWidth / 2, top: clientHeight / 2 };
  }

  /** @param {Pixel} at */
  #placeAt({ left, top }) {
    const { lat, lng } = this.#map.unproject([left, top]);
    return { lat: rounded(lat), lon: rounded(lng) };
  }

  #listen() {
    const map = this.#map;
    const drawing = this.#drawing;
    map.on("click", ({ point }) => {
      drawing.addPoint(this.#placeAt({ left: point.x, top: point.y }), this.newRadiusM);
    });
    map.getCanvas().addEventListener("keydown", ({ key }) => {
      if (key === "Enter") drawing.addPoint(this.#placeAt(this.#middle), this.newRadiusM);
    });
    // Not the map's mousemove, which a tap also causes.
    map.getCanvas().addEventListener("pointermove", ({ pointerType, offsetX, offsetY }) => {
      this.#point(pointerType === "mouse" ? { left: offsetX, top: offsetY } : null);
    });
    map.getCanvas().addEventListener("pointerleave", () => this.#point(null));
  }

  /** @param {Pixel | null} at */
  #point(at) {
    this.#pointer = at;
    if (awaitsPoint(this.#drawing.draft)) this.#draw();
  }

  #followDrawing() {
    const { draft } = this.#drawing;
    this.#canvas.hidden = !draft;
    this.#handles.layer.hidden = !draft;
    this.#map.getContainer().classList.toggle("awaits-point", awaitsPoint(draft));
    // Two corners in quick succession are no wish to zoom.
    if (draft) this.#map.doubleClickZoom.disable();
    else this.#map.doubleClickZoom.enable();
    if (!draft) this.#handles.show([]);
    this.#draw();
  }

  #draw() {
    const state = this.#drawing.state.value;
    if (!state) return;
    const map = this.#map;
    const { clientWidth: width, clientHeight: height } = map.getContainer();
    const pen = clearedPen(this.#canvas, width, height);
    if (!pen) return;
    const viewport = new Viewport(map.getCenter(), map.getZoom(), width, height);
    this.#paint(pen, viewport, state.draft);

    const { handles, isCrowded } = listHandles(state, viewport);
    this.#handles.show(handles);
    this.isCrowded.set(isCrowded);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Viewport} viewport
   * @param {Draft} draft
   */
  #paint(pen, viewport, draft) {
    const { accent } = PALETTES[theme.value];
    const isOpen = draft.kind === "polygon" && draft.isOpen;
    pen.fillStyle = `${accent}30`;
    pen.strokeStyle = isOpen ? "transparent" : accent;
    pen.lineWidth = 2.5;
    pen.lineJoin = "round";
    const shape = shapeOf(draft);
    const placing = shape && placeOnScreen(shape, viewport);
    if (placing) paintShape(pen, shape, placing);
    if (!isOpen) return;

    const corners = draft.parts[0][0].map((place) => pixelOf(place, viewport));
    pen.strokeStyle = accent;
    pen.beginPath();
    for (const { left, top } of corners) pen.lineTo(left, top);
    pen.stroke();
    if (!this.#pointer) return;
    pen.setLineDash([4, 6]);
    pen.lineTo(this.#pointer.left, this.#pointer.top);
    pen.stroke();
    pen.setLineDash([]);
  }
}
