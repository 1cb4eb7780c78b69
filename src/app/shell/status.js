/** @import { BaseMap, DepotStatus, Status } from "../core/types.js" */
/** @import { PositionStream } from "../fleet/stream.js" */
import { get } from "../core/api.js";
import { Poller } from "../core/poll.js";
import { Signal } from "../core/signal.js";

const REFRESH_SECONDS = 3;
/** A server that is slower than this cannot vouch for its own health. */
const PATIENCE_MS = 10_000;

/**
 * Whether it has the server's own health, which someone who is held to groups is not told.
 * @param {Status} status
 * @returns {status is DepotStatus}
 */
export const isDepotStatus = (status) => "listen" in status;

/** @param {Status} status */
const settingsOf = ({ version, units, time_zone }) => [version, units, time_zone].join();

/**
 * @param {Status} first
 * @param {PositionStream} stream
 * @returns {{status: Signal<Status>, isStatusOld: Signal<boolean>}}
 */
export function watchStatus(first, stream) {
  const status = new Signal(first);
  const isStatusOld = new Signal(false);
  const poller = new Poller(
    async (signal) => {
      const inTime = AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]);
      status.set((await get("status", {}, inTime)).body);
      isStatusOld.set(false);
      return REFRESH_SECONDS;
    },
    () => isStatusOld.set(true),
  );
  stream.connection.watch(() => poller.restart());
  return { status, isStatusOld };
}

/**
 * These change only with a restart, and a reload leaves nothing drawn in the old ones.
 * @param {Signal<Status>} status
 * @param {BaseMap} baseMap
 * @param {PositionStream} stream
 */
export function reloadOnNewSettings(status, baseMap, stream) {
  const settings = settingsOf(status.value);
  status.watch((latest) => settingsOf(latest) !== settings && location.reload());

  const checkMap = new Poller(async (signal) => {
    const { body } = await get("map", {}, signal);
    if (JSON.stringify(body) !== JSON.stringify(baseMap)) location.reload();
    return null;
  });
  stream.connection.watch((connection) => connection === "live" && checkMap.restart());
  // A hidden tab has no stream, so it may have slept through the restart.
  addEventListener("visibilitychange", () => document.hidden || checkMap.restart());
}
