/** @import { Signal } from "../core/signal.js" */
/** @import { Status } from "../core/types.js" */
/** @import { Fleet } from "./fleet.js" */
/** @import { PositionStream } from "./stream.js" */
import { edits, get } from "../core/api.js";
import { Poller } from "../core/poll.js";
import { Catalogue } from "./catalogue.js";

/**
 * Keeps names, groups, sensors and the state of vehicles outside the map's view up to date.
 * @param {Fleet} fleet
 * @param {PositionStream} stream
 * @param {Signal<Status>} status
 */
export function startRegister(fleet, stream, status) {
  let loadedAt = -Infinity;
  let newcomersThen = "";

  /** A tracker that awaits approval is counted, but not streamed. */
  const countNewcomers = () => [fleet.strangers.value, status.value.devices.held].join();

  const poller = new Poller(async (signal) => {
    // The register of a large fleet is megabytes, so it is read less often.
    const thousands = fleet.vehicles.size / 1000;
    const newcomers = countNewcomers();
    const restSeconds = newcomers === newcomersThen ? Math.max(10, thousands) : thousands / 3;
    const askedAt = performance.now();
    if (askedAt - loadedAt >= restSeconds * 1000) {
      const [devices, vehicles, sensors] = await Promise.all([
        get("devices", {}, signal),
        get("vehicles", {}, signal),
        get("sensors", {}, signal),
      ]);
      signal.throwIfAborted();
      const catalogue = new Catalogue(devices.body.devices, vehicles.body.vehicles, sensors.body);
      fleet.applyRegister(catalogue, askedAt);
      loadedAt = performance.now();
      newcomersThen = newcomers;
    }
    return 1;
  });

  stream.connection.watch((connection) => {
    if (connection === "lost") loadedAt = -Infinity;
  });
  edits.watch(() => {
    loadedAt = -Infinity;
    poller.restart();
  });
}
