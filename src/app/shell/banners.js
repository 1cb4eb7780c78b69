/** @import { Signal } from "../core/signal.js" */
/** @import { Status } from "../core/types.js" */
/** @import { PositionStream } from "../fleet/stream.js" */
import { linkProblem } from "../core/address.js";
import { byId, setText } from "../core/dom.js";
import { counted, duration, sentences } from "../core/format.js";
import { moment } from "../core/time.js";
import { completionForecast } from "./forecast.js";

const NOTICEABLE_WAIT_SECONDS = 2;
const CONNECTION_LABELS = {
  connecting: "Connecting",
  live: "Live",
  refusing: "Not recording",
  lost: "Disconnected",
};

/** @type {Record<string, string>} */
const REFUSAL_CAUSES = {
  disk_low: "its disk is nearly full",
  store_failing: "it cannot write to its database",
  lane_full: "too many are waiting to be stored",
};

/**
 * @param {string} id
 * @param {string | false} text
 */
function showBanner(id, text) {
  byId(id).hidden = !text;
  setText(byId(`${id}-text`), text || "");
}

/** @param {Status} status */
function describeRefusal({ lanes: { live, backfill } }) {
  const reason = live.refusing ?? backfill.refusing;
  if (!reason) return false;
  const cause = REFUSAL_CAUSES[reason] ?? reason;
  return live.refusing
    ? `The server is refusing new fixes, because ${cause}. Routes and reports lack them until their trackers send them again.`
    : `The server is refusing late fixes, because ${cause}. Routes and reports may be incomplete.`;
}

/** @param {Status} status */
function describeDelay({ alarms = [], lanes: { live } }) {
  if (live.paused) return "The live lane is paused, so the map may be behind.";
  const lagging = alarms.some(({ name }) => name === "live_lag") && live.age_seconds >= 1;
  return lagging && `Live fixes are being stored about ${duration(live.age_seconds)} late.`;
}

/** @param {Status} status */
function describeCatchingUp(status) {
  const vehicles = status.history.devices_catching_up;
  const { depth = 0, paused, age_seconds } = status.lanes.backfill;
  // Trackers may have sent everything while the server has yet to store it.
  const queued = depth > 0 && (paused || age_seconds >= NOTICEABLE_WAIT_SECONDS);
  if (vehicles === 0 && !queued) return false;
  return sentences(
    vehicles > 0
      ? `History is arriving for ${counted(vehicles, "vehicle")}.`
      : `History is arriving: ${counted(depth, "fix", "fixes")} to store.`,
    completionForecast(status),
  );
}

/**
 * Says when what the page shows is not the whole, current truth.
 * @param {Signal<Status>} status
 * @param {PositionStream} stream
 */
export function startBanners(status, stream) {
  function render() {
    const isRefusing = stream.connection.value === "live" && status.value.lanes.live.refusing;
    const connection = isRefusing ? "refusing" : stream.connection.value;
    const lost = connection === "lost";
    byId("connection").dataset.connection = connection;
    setText(byId("connection"), CONNECTION_LABELS[connection]);
    showBanner(
      "disconnected",
      lost && `Disconnected from the server since ${moment(stream.lostAt)}. Reconnecting…`,
    );
    showBanner("refusing", !lost && describeRefusal(status.value));
    showBanner("delayed", !lost && describeDelay(status.value));
    showBanner("catching-up", !lost && describeCatchingUp(status.value));
  }
  status.watch(render);
  stream.connection.watch(render);
  linkProblem.watch((problem) => showBanner("link-problem", problem));
  byId("dismiss-link-problem").addEventListener("click", () => linkProblem.set(""));
}
