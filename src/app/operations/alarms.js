/** @import { DepotStatus } from "../core/types.js" */
import { byId, element, icon, setChildren, withCode } from "../core/dom.js";
import { asSentence, dotted, duration } from "../core/format.js";
import { moment } from "../core/time.js";

/** @type {Record<string, string>} */
const ALARM_TITLES = {
  live_lag: "Live fixes are late",
  backlog_growing: "The backlog is growing",
  lane_full: "A lane is full",
  lane_paused: "A lane is paused",
  register_full: "No more devices can be added",
  disk_low: "The disk is nearly full",
  store_failing: "The store is failing",
  dead_letter_spike: "Dead letters are rising",
  breaker_open: "Queries are being turned away",
  clock_skew: "The server's clock looks wrong",
  segment_damaged: "A stored file is damaged",
  notify_failing: "Alerts are not being delivered",
  certificate_failing: "The certificate needs replacing",
  data_lost: "Stored data was lost",
  forward_behind: "Forwarding is behind",
  forward_expiring: "Fixes may be removed before they are forwarded",
  device_contested: "A depot has sent ids that are not its own",
};

/** @param {string} text */
const sentenceOf = (text) => withCode(asSentence(text));

/** @param {DepotStatus["alarms"][number]} alarm */
function raisedItem({ name, since, message, advice }) {
  return element(
    "li",
    { class: "raised" },
    icon("warning"),
    element("strong", {}, ALARM_TITLES[name] ?? name),
    element("small", {}, dotted(name, `since ${moment(Date.parse(since))}`)),
    element("p", {}, ...sentenceOf(message)),
    element("p", {}, element("strong", {}, "What to do: "), ...sentenceOf(advice)),
  );
}

/** @param {DepotStatus["cleared_alarms"][number]} alarm */
function clearedItem({ name, since, until, message }) {
  const end = Date.parse(until);
  const lasted = duration((end - Date.parse(since)) / 1000);
  return element(
    "li",
    {},
    element("strong", {}, ALARM_TITLES[name] ?? name),
    element("small", {}, `cleared ${moment(end)}, after ${lasted}`),
    element("p", {}, ...sentenceOf(message)),
  );
}

/** @param {DepotStatus} status */
function unknownItem({ now }) {
  return element(
    "li",
    { class: "raised" },
    icon("warning"),
    element("strong", {}, "The server is not answering, so its alarms are unknown"),
    element("p", {}, `All that this page shows is from ${moment(Date.parse(now))} or earlier.`),
  );
}

/**
 * @param {DepotStatus} status
 * @param {boolean} isOld
 */
export function renderAlarms(status, isOld) {
  const items = status.alarms.map(raisedItem);
  if (isOld) items.unshift(unknownItem(status));
  const calm = element("li", {}, icon("check"), element("strong", {}, "No alarms"));
  setChildren(byId("alarms"), items.length > 0 ? items : [calm]);
  setChildren(byId("cleared-alarms"), status.cleared_alarms.map(clearedItem));
  byId("cleared-alarms-card").hidden = status.cleared_alarms.length === 0;
}
