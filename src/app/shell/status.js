/** @import { Status } from "../core/types.js" */
/** @import { PositionStream } from "../fleet/stream.js" */
import { get } from "../core/api.js";
import { duration } from "../core/format.js";
import { Poller } from "../core/poll.js";
import { Signal } from "../core/signal.js";
import { setClock, setTimeZone } from "../core/time.js";
import { setUnits } from "../core/units.js";

const REFRESH_SECONDS = 3;

/**
 * @param {Status} first
 * @param {PositionStream} stream
 */
export function watchStatus(first, stream) {
  const status = new Signal(first);
  setClock(first.now);
  setUnits(first.units);
  // They change only with a restart, and a reload leaves nothing drawn in the old ones.
  status.watch(({ units }) => units !== first.units && location.reload());
  status.watch(({ time_zone }) => setTimeZone(time_zone));

  const poller = new Poller(async (signal) => {
    status.set((await get("status", {}, signal)).body);
    return REFRESH_SECONDS;
  });
  stream.connection.watch((connection) => connection === "live" && poller.restart());
  return status;
}

/**
 * When the history that is arriving will all be there, as a sentence; empty if that is unknown.
 * @param {Status} status
 */
export function completionForecast({ history: { complete_in_seconds: seconds } }) {
  if (seconds == null) return "";
  // Rounded up, so that the figure does not twitch.
  const step = seconds < 60 ? 5 : 60;
  return `It should be complete in about ${duration(Math.max(1, Math.ceil(seconds / step)) * step)}.`;
}
