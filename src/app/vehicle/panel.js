/** @import { Signal } from "../core/signal.js" */
/** @import { Status } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { LiveMap } from "../map/map.js" */
import { address, watchAddress } from "../core/address.js";
import { byId, keepsEscape, oncePerFrame, setPressed } from "../core/dom.js";
import { periodOf } from "../core/period.js";
import { today } from "../core/time.js";
import { closeVehicle } from "../fleet/picking.js";
import { problemsOf, renderDiagnosis } from "./diagnosis.js";
import { renderFacts, renderIdentity, renderSensors } from "./facts.js";
import { VehicleHistory } from "./history.js";
import { LatestDiagnosis } from "./latest-diagnosis.js";
import { LatestPosition } from "./latest-position.js";
import { startPeriodPicker } from "./period-picker.js";
import { Playback } from "./playback.js";
import { startShareButton } from "./share-button.js";

/**
 * Opens the vehicle that the address names.
 * @param {Fleet} fleet
 * @param {Signal<Status>} status
 * @param {LiveMap | null} map
 */
export function startVehiclePanel(fleet, status, map) {
  const panel = byId("vehicle");
  const camera = map?.camera;
  const playback = new Playback(fleet, (place) => camera?.keepInSight(place));
  const history = new VehicleHistory(fleet, status, map, playback);
  const latest = new LatestPosition(fleet);
  const diagnosed = new LatestDiagnosis(fleet);
  /** A vehicle's name or a tracker's id. */
  let subject = "";
  let revealPending = false;

  function renderPresent() {
    const vehicle = fleet.find(subject);
    const problems = problemsOf(diagnosed.diagnosis.value, vehicle);
    renderIdentity(fleet, subject, problems);
    renderDiagnosis(diagnosed.diagnosis.value, problems);
    renderFacts(vehicle, latest.position.value);
  }

  function render() {
    if (!subject) return;
    const vehicle = fleet.find(subject);
    renderPresent();
    renderSensors(fleet, latest.position.value, playback.playhead.value);
    if (!vehicle?.place) return;

    if (revealPending) camera?.reveal(vehicle.place);
    revealPending = false;
    if (camera?.following.value && !playback.playhead.value) camera.centreOn(vehicle.place);
  }
  const requestRender = oncePerFrame(render);

  /** @param {string} next */
  function open(next) {
    const hadFocus = panel.contains(document.activeElement);
    subject = next;
    panel.hidden = !subject;
    panel.scrollTop = 0;
    byId("map-view").classList.toggle("with-vehicle", Boolean(subject));
    camera?.following.set(false);
    latest.follow(subject);
    diagnosed.follow(subject);
    if (!subject) {
      if (hadFocus) byId(byId("place").hidden ? "fleet-list" : "place-name").focus();
      return;
    }
    renderPresent();
    const isListInSight = byId("fleet-list").offsetParent || byId("place").offsetParent;
    if (!isListInSight) byId("vehicle-name").focus();
    requestRender();
  }

  startPeriodPicker();
  startShareButton(fleet);
  watchAddress(
    ({ view, params }) => ({
      vehicle: (view === "map" && params.vehicle) || "",
      period: periodOf(params),
    }),
    ({ vehicle, period }) => {
      const { isStep, params } = address.value;
      // A link, a reload and the Back button bring their own camera.
      const mayMove = isStep || !params.at;
      const isOfNow = vehicle !== subject && period.day === today.value && !params.time;
      const isPicked = isStep && isOfNow;
      revealPending = mayMove && isOfNow;
      if (vehicle !== subject) open(vehicle);
      if (subject) history.open(subject, period, mayMove && !isPicked);
      else history.close();
    },
  );

  playback.playhead.watch((moment) => {
    map?.showPlayhead(moment);
    const keepsUp = playback.playing || camera?.following.value;
    if (moment?.place && keepsUp) camera?.keepInSight(moment.place);
    requestRender();
  });
  camera?.following.watch((following) => setPressed(byId("follow"), following));
  byId("follow").addEventListener("click", () => {
    const point = playback.playhead.value?.place ?? fleet.find(subject)?.place;
    if (point && !camera?.following.value) camera?.follow(point);
    else camera?.following.set(false);
  });

  byId("close-vehicle").addEventListener("click", closeVehicle);
  addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape" && subject && !keepsEscape(target)) closeVehicle();
  });
  fleet.revision.watch(requestRender);
  latest.position.watch(requestRender);
  diagnosed.diagnosis.watch(requestRender);
  setInterval(requestRender, 1000);
}
