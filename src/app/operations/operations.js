/** @import { Signal } from "../core/signal.js" */
/** @import { DeadLetterGroup, Status, StatusHistory } from "../core/types.js" */
import { watchAddress } from "../core/address.js";
import { get } from "../core/api.js";
import { byId, element, setChildren, setText } from "../core/dom.js";
import { ago, count } from "../core/format.js";
import { Poller } from "../core/poll.js";
import { secondsSince } from "../core/time.js";
import { createCharts } from "./charts.js";
import { renderFigures } from "./figures.js";

const DEAD_LETTER_REFRESH_SECONDS = 15;

/** @param {DeadLetterGroup[]} groups */
function renderDeadLetters(groups) {
  const rows = groups.map((group) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, element("code", {}, group.key)),
      element("td", { class: "number" }, count(group.count)),
      element("td", { class: "number" }, count(group.this_week)),
      element("td", { class: "number wide-only" }, count(group.week_before)),
      element("td", { class: "number wide-only" }, ago(secondsSince(Date.parse(group.last_seen)))),
    ),
  );
  setChildren(byId("dead-letter-rows"), rows);
  byId("dead-letters").hidden = rows.length === 0;
  setText(
    byId("dead-letters-note"),
    rows.length === 0
      ? "None. What the server cannot read or store is kept and counted here."
      : "Inspect, replay or purge them with “trackyard dlq”.",
  );
}

/** @param {Signal<Status>} status */
export function startOperations(status) {
  const showHistory = createCharts();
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
        renderDeadLetters(
          (await get("dead-letters/summary", { by: "reason" }, signal)).body.groups,
        );
        return DEAD_LETTER_REFRESH_SECONDS;
      },
      (explanation) => setText(byId("dead-letters-note"), explanation),
    ),
  ];

  status.watch(renderFigures);
  watchAddress(
    ({ view }) => view === "operations",
    (visible) => pollers.forEach((poller) => (visible ? poller.restart() : poller.stop())),
  );
}
