/** @import { Signal } from "../core/signal.js" */
/** @import { Status, StatusHistory } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
import { watchAddress } from "../core/address.js";
import { get } from "../core/api.js";
import { byId, setText } from "../core/dom.js";
import { Poller } from "../core/poll.js";
import { renderAlarms } from "./alarms.js";
import { renderChannels } from "./channels.js";
import { createCharts } from "./charts.js";
import { DeadLetters } from "./dead-letters.js";
import { renderFigures } from "./figures.js";

const DEAD_LETTER_REFRESH_SECONDS = 10;

/**
 * @param {Fleet} fleet
 * @param {Signal<Status>} status
 * @param {Signal<boolean>} isStatusOld
 */
export function startOperations(fleet, status, isStatusOld) {
  const showHistory = createCharts();
  const deadLetters = new DeadLetters(fleet);
  const pollers = [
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
    new Poller(
      async (signal) => {
        await deadLetters.load(signal);
        return DEAD_LETTER_REFRESH_SECONDS;
      },
      (explanation) => setText(byId("dead-letters-note"), explanation),
    ),
  ];

  function render() {
    byId("operations-view").classList.toggle("outdated", isStatusOld.value);
    renderAlarms(status.value, isStatusOld.value);
    renderFigures(status.value);
    renderChannels(status.value);
  }
  status.watch(render);
  isStatusOld.watch(render);
  watchAddress(
    ({ view }) => view === "operations",
    (visible) => pollers.forEach((poller) => (visible ? poller.restart() : poller.stop())),
  );
}
