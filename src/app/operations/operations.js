/** @import { Signal } from "../core/signal.js" */
/** @import { Status, StatusHistory } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
import { seesWholeDepot } from "../core/account.js";
import { watchAddress } from "../core/address.js";
import { get } from "../core/api.js";
import { byId, setText } from "../core/dom.js";
import { Poller } from "../core/poll.js";
import { isDepotStatus } from "../shell/status.js";
import { renderAlarms } from "./alarms.js";
import { renderChannels } from "./channels.js";
import { createCharts } from "./charts.js";
import { DeadLetters } from "./dead-letters.js";
import { renderDepots } from "./depots.js";
import { FailedConnections } from "./failed-connections.js";
import { renderFigures, renderGroupFigures, renderSummary } from "./figures.js";
import { renderForwarding } from "./forwarding.js";
import { TroubledTrackers } from "./troubled-trackers.js";

const DEAD_LETTER_REFRESH_SECONDS = 10;
const TROUBLE_REFRESH_SECONDS = 5;

/**
 * @param {{load: (signal: AbortSignal) => Promise<void>}} card
 * @param {string} noteId Where to say that it could not be loaded.
 * @param {number} seconds
 */
function pollCard(card, noteId, seconds) {
  return new Poller(
    (signal) => card.load(signal).then(() => seconds),
    (explanation) => setText(byId(noteId), explanation),
  );
}

/** @param {Fleet} fleet */
function depotPollers(fleet) {
  const showHistory = createCharts();
  return [
    new Poller(
      async (signal) => {
        /** @type {StatusHistory} */
        const history = (await get("status/history", {}, signal)).body;
        showHistory(history);
        setText(byId("operations-note"), "");
        return history.step_seconds;
      },
      (explanation) => setText(byId("operations-note"), explanation),
    ),
    pollCard(new FailedConnections(fleet), "failed-connections-note", TROUBLE_REFRESH_SECONDS),
  ];
}

/**
 * @param {Fleet} fleet
 * @param {Signal<Status>} status
 * @param {Signal<boolean>} isStatusOld
 */
export function startOperations(fleet, status, isStatusOld) {
  const page = byId("operations-view");
  page.classList.toggle("held-to-groups", !seesWholeDepot());
  const pollers = [
    ...(seesWholeDepot() ? depotPollers(fleet) : []),
    pollCard(new TroubledTrackers(fleet), "troubled-trackers-note", TROUBLE_REFRESH_SECONDS),
    pollCard(new DeadLetters(fleet), "dead-letters-note", DEAD_LETTER_REFRESH_SECONDS),
  ];

  function render() {
    const current = status.value;
    page.classList.toggle("outdated", isStatusOld.value);
    renderSummary(current);
    if (isDepotStatus(current)) {
      renderAlarms(current, isStatusOld.value);
      renderFigures(current);
      renderChannels(current);
      renderForwarding(current);
      renderDepots(current);
    } else {
      renderGroupFigures(current);
    }
  }
  status.watch(render);
  isStatusOld.watch(render);
  watchAddress(
    ({ view }) => view === "operations",
    (visible) => pollers.forEach((poller) => (visible ? poller.restart() : poller.stop())),
  );
}
