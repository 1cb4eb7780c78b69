// Why the Events page has nothing to list, and what to do about it.
/** @import { Rule } from "../core/types.js" */
import { mayDispatch } from "../core/account.js";
import { linkTo } from "../core/address.js";
import { element } from "../core/dom.js";
import { ALARM_KINDS, KIND_LABELS } from "./kinds.js";

/** @param {string} reason */
function adviseRule(reason) {
  const href = linkTo({ section: "rules" }, "manage");
  const way = mayDispatch()
    ? element("a", { href }, "Add a rule")
    : "A dispatcher can add a rule under Manage";
  return [element("p", {}, `${reason} `, way, ". It also finds its events in the past.")];
}

/**
 * @param {string | undefined} kind The one that was asked for.
 * @param {Rule[]} rules
 */
function advice(kind, rules) {
  const needsRule = kind && KIND_LABELS.has(kind) && !ALARM_KINDS.includes(kind);
  if (needsRule && !rules.some(({ on }) => on === kind)) {
    return adviseRule("No rule looks for this kind of event.");
  }
  const another = element("p", {}, "Try another period, or fewer filters.");
  if (kind || rules.some(({ on }) => !ALARM_KINDS.includes(on))) return [another];
  const reason = "Without rules, only the trackers' own alarms are listed, such as an SOS.";
  return [another, ...adviseRule(reason)];
}

/**
 * @param {string | undefined} kind
 * @param {Rule[]} rules
 */
export const explainEmpty = (kind, rules) => [
  element("strong", {}, "No events"),
  ...advice(kind, rules),
];
