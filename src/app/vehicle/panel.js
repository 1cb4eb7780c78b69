/** @import { Signal } from "../core/signal.js" */
/** @import { Position, Status } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { LiveMap } from "../map/map.js" */
import { address, go, watchAddress } from "../core/address.js";
import { devicePath, get } from "../core/api.js";
import { byId, oncePerFrame, setPressed } from "../core/dom.js";
import { Poller } from "../core/poll.js";
import { renderFacts, renderIdentity, renderSensors } from "./facts.js";
import { VehicleHistory } from "./history.js";
import { periodOf, startPeriodPicker } from "./period.js";
import { Playback } from "./playback.js";

const POSITION_REFRESH_SECONDS = 3;

/**
 * Opens the vehicle that the address names.
 * @param {Fleet} fleet
 * @param {Signal<Status>} status
 * @param {LiveMap | null} map
 */
export function startVehiclePanel(fleet, status, map) {
  const panel = byId("vehicle");
  const playback = new Playback(fleet);
  const history = new VehicleHistory(fleet, status, map, playback);
  const camera = map?.camera;
  /** A vehicle's name or a tracker's id. */
  let subject = "";
  /** @type {Position | null} */
  let latest = null;
  let revealPending = false;
  /** An address that was opened with a camera position keeps it. */
  let cameraIsGiven = Boolean(address.value.params.at);

  // The stream has no sensor values, and nothing of a vehicle outside the view.
  const positionPoller = new Poller(async (signal) => {
    const { id = "", fixTime } = fleet.find(subject) ?? {};
    if (fixTime === undefined) return 0.25;
    const askedAt = performance.now();
    /** @type {Position} */
    const position = (await get(`${devicePath(id)}/position`, {}, signal)).body;
    latest = position;
    requestRender();
    const streamedSince = (fleet.vehicles.get(id)?.place?.receivedAt ?? 0) > askedAt;
    if (!streamedSince) fleet.applyPositions({ positions: [position] });
    return POSITION_REFRESH_SECONDS;
  });

  function render() {
    if (!subject) return;
    const vehicle = fleet.find(subject);
    // Its tracker may have been swapped.
    if (latest?.device !== vehicle?.id) latest = null;
    // The fleet forgets places outside the view, but the open vehicle's should not blink.
    if (vehicle && !vehicle.place && latest) fleet.applyPositions({ positions: [latest] });
    renderIdentity(fleet, subject);
    renderFacts(vehicle, latest);
    renderSensors(fleet, latest, playback.playhead.value);
    if (!vehicle?.place) return;

    history.extend(vehicle);
    if (revealPending) camera?.reveal(vehicle.place);
    revealPending = false;
    if (camera?.following.value && !playback.playhead.value) camera.centreOn(vehicle.place);
  }
  const requestRender = oncePerFrame(render);

  /** @param {string} next */
  function open(next) {
    const hadFocus = panel.contains(document.activeElement);
    subject = next;
    latest = null;
    panel.hidden = !subject;
    panel.scrollTop = 0;
    byId("map-view").classList.toggle("with-vehicle", Boolean(subject));
    camera?.following.set(false);
    positionPoller.stop();
    if (!subject) {
      if (hadFocus) byId("fleet-list").focus();
      return;
    }
    positionPoller.restart();
    renderIdentity(fleet, subject);
    renderFacts(fleet.find(subject), null);
    if (!byId("fleet-list").offsetParent) byId("vehicle-name").focus();
    requestRender();
  }

  startPeriodPicker();
  watchAddress(
    ({ view, params }) => ({
      vehicle: (view === "map" && params.vehicle) || "",
      period: periodOf(params),
    }),
    ({ vehicle, period }) => {
      if (vehicle !== subject) {
        revealPending = !cameraIsGiven && !period.chosen;
        open(vehicle);
      }
      if (subject) history.open(subject, period, period.chosen && !cameraIsGiven);
      else history.close();
      cameraIsGiven = false;
    },
  );

  playback.playhead.watch((point) => {
    map?.showPlayhead(point);
    if (point && (playback.playing || camera?.following.value)) camera?.keepInSight(point);
    requestRender();
  });
  camera?.following.watch((following) => setPressed(byId("follow"), following));
  byId("follow").addEventListener("click", () => {
    const point = playback.playhead.value ?? fleet.find(subject)?.place;
    if (point && !camera?.following.value) camera?.follow(point);
    else camera?.following.set(false);
  });

  const close = () => go({ vehicle: null, day: null, from: null, to: null });
  byId("close-vehicle").addEventListener("click", close);
  addEventListener("keydown", ({ key, target }) => {
    const clearsSearch =
      target instanceof HTMLInputElement && target.type === "search" && target.value;
    if (key === "Escape" && subject && !clearsSearch) close();
  });
  fleet.revision.watch(requestRender);
  setInterval(requestRender, 1000);
}
