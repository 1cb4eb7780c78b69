/** @import { Fleet } from "./fleet.js" */
/** @import { PositionStream } from "./stream.js" */
import { get } from "../core/api.js";
import { Poller } from "../core/poll.js";
import { Catalogue } from "./catalogue.js";

/**
 * Keeps names, groups, sensors and the state of vehicles outside the map's view up to date.
 * @param {Fleet} fleet
 * @param {PositionStream} stream
 */
export function startRegister(fleet, stream) {
  let loadedAt = -Infinity;
  let strangersThen = 0;

  const poller = new Poller(async (signal) => {
    // The register of a large fleet is megabytes, so it is read less often.
    const thousands = fleet.vehicles.size / 1000;
    const newcomers = fleet.strangers.value !== strangersThen;
    const restSeconds = newcomers ? thousands / 3 : Math.max(10, thousands);
    const askedAt = performance.now();
    if (askedAt - loadedAt >= restSeconds * 1000) {
      const strangers = fleet.strangers.value;
      const [devices, vehicles, sensors] = await Promise.all([
        get("devices", {}, signal),
        get("vehicles", {}, signal),
        get("sensors", {}, signal),
      ]);
      const catalogue = new Catalogue(devices.body.devices, vehicles.body.vehicles, sensors.body);
      fleet.applyRegister(catalogue, askedAt);
      [loadedAt, strangersThen] = [performance.now(), strangers];
    }
    return 1;
  });

  stream.connection.watch((connection) => {
    if (connection === "lost") loadedAt = -Infinity;
  });
  poller.restart();
}
