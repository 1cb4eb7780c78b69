/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { LiveMap } from "../map/map.js" */
/** @import { Question } from "./question.js" */
/** @import { Place } from "./shape.js" */
/** @import { ZoneList } from "./zone-list.js" */
import { address, go, watchAddress } from "../core/address.js";
import { get } from "../core/api.js";
import { byId, element, icon, keepsEscape, setPressed, setText } from "../core/dom.js";
import { coordinates, dotted } from "../core/format.js";
import { startNameSelect } from "../core/name-select.js";
import { Poller } from "../core/poll.js";
import { editZone, mayEditZone } from "../zone-editing/requests.js";
import { Answers } from "./answers.js";
import { closePlace } from "./picking.js";
import { currentQuestion } from "./question.js";
import { Shape } from "./shape.js";
import { startVisitsForm } from "./visits-form.js";
import { startZoneSearch } from "./zone-search.js";

/** @param {Question | null} question */
function renderFrame(question) {
  const panel = byId("place");
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = !question;
  byId("map-view").classList.toggle("with-place", Boolean(question));
  if (!question) {
    if (hadFocus) byId("fleet-list").focus();
    return;
  }
  setText(byId("ask-now"), question.zone ? "Inside now" : "Nearest vehicles");
  setPressed(byId("ask-now"), !question.period);
  setPressed(byId("ask-visits"), Boolean(question.period));
}

/**
 * Puts the server's name for a point in place of its coordinates.
 * @param {Place} point
 * @param {AbortSignal} signal
 */
async function loadName(point, signal) {
  const { body } = await get("place", { lat: String(point.lat), lon: String(point.lon) }, signal);
  setText(byId("place-name"), body.name);
  // A zone may have lent its name, so this says that the question is about less than that.
  const isNamed = body.name !== coordinates(point);
  setText(byId("place-details"), dotted("Point", isNamed && coordinates(point)));
  return null;
}

/**
 * Names the zone or the point, and brings the map there if its link has no camera.
 * @param {ZoneList} zones
 * @param {LiveMap | null} map
 */
function startHeading(zones, map) {
  let mayMove = false;
  const namer = new Poller(async (signal) => {
    const point = currentQuestion()?.point;
    return point ? loadName(point, signal) : null;
  });

  function describeShape() {
    const { zone: name = "", point, radiusM = 0 } = currentQuestion() ?? {};
    const zone = zones.all.value.get(name);
    if (name) setText(byId("place-details"), dotted("Zone", zone?.group));
    const shape = point ? Shape.circle(point, radiusM) : zone?.shape;
    if (!shape || !mayMove) return;
    mayMove = false;
    map?.camera.fit(shape.corners, { animate: false });
  }

  watchAddress(
    () => {
      const { zone, point } = currentQuestion() ?? {};
      return { zone, point };
    },
    ({ zone, point }) => {
      const { isStep, params } = address.value;
      // In a link that names both, the vehicle's route decides the view.
      mayMove = !params.at && (isStep || !params.vehicle);
      byId("place").scrollTop = 0;
      setText(byId("place-name"), point ? coordinates(point) : (zone ?? ""));
      setText(byId("place-details"), "");
      namer.restart();
      describeShape();
    },
  );
  zones.all.watch(describeShape);
}

/** @param {ZoneList} zones */
function startEditButton(zones) {
  const button = element(
    "button",
    { class: "at-end", "aria-label": "Edit zone" },
    icon("edit"),
    "Edit",
  );
  byId("close-place").before(button);
  const shownName = () => currentQuestion()?.zone ?? "";
  function render() {
    const zone = zones.all.value.get(shownName());
    button.hidden = !zone || !mayEditZone(zone);
  }
  zones.all.watch(render);
  watchAddress(shownName, render);
  button.addEventListener("click", () => editZone(shownName()));
}

/**
 * Opens the zone or the point that the address names, in the list's place.
 * @param {Fleet} fleet
 * @param {ZoneList} zones
 * @param {LiveMap | null} map
 */
export function startPlacePanel(fleet, zones, map) {
  const answers = new Answers(fleet);
  watchAddress(currentQuestion, (question) => {
    renderFrame(question);
    answers.follow(question);
  });
  startHeading(zones, map);
  startEditButton(zones);
  startVisitsForm();
  startZoneSearch(zones);
  startNameSelect(byId("place-group", HTMLSelectElement), "group", fleet.allGroups);

  byId("ask-now").addEventListener("click", () => go({ ask: null }));
  byId("ask-visits").addEventListener("click", () => go({ ask: "visits" }));
  byId("close-place").addEventListener("click", closePlace);
  addEventListener("keydown", ({ key, target }) => {
    // An open vehicle goes first.
    const isForemost = currentQuestion() && !address.value.params.vehicle;
    if (key === "Escape" && isForemost && !keepsEscape(target)) closePlace();
  });
}
