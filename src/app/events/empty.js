// Why the Events page has nothing to list, and what to do about it.
/** @import { Rule } from "../core/types.js" */
import { element } from "../core/dom.js";
import { ALARM_KINDS, KIND_LABELS } from "./kinds.js";

/** What a rule of each kind cannot do without. */
const NEEDED_OPTIONS = new Map([
  ["speeding", " --over 90"],
  ["sensor", " --sensor temperature_1 --over 8"],
  ["out_of_hours", ' --hours "Mon-Fri 06:00-20:00"'],
]);

/**
 * @param {string} reason
 * @param {string} kind
 */
function adviseRule(reason, kind) {
  const command = `trackyard rules add NAME --on ${kind}${NEEDED_OPTIONS.get(kind) ?? ""}`;
  return [
    element("p", {}, `${reason} A new rule also finds its events in the past:`),
    element("code", {}, command),
  ];
}

/**
 * @param {string | undefined} kind The one that was asked for.
 * @param {Rule[]} rules
 */
function advice(kind, rules) {
  const needsRule = kind && KIND_LABELS.has(kind) && !ALARM_KINDS.includes(kind);
  if (needsRule && !rules.some(({ on }) => on === kind)) {
    return adviseRule("No rule looks for this kind of event.", kind);
  }
  const another = element("p", {}, "Try another period, or fewer filters.");
  if (kind || rules.some(({ on }) => !ALARM_KINDS.includes(on))) return [another];
  const reason = "Without rules, only the trackers' own alarms are listed, such as an SOS.";
  return [another, ...adviseRule(reason, "speeding")];
}

/**
 * @param {string | undefined} kind
 * @param {Rule[]} rules
 */
export const explainEmpty = (kind, rules) => [
  element("strong", {}, "No events"),
  ...advice(kind, rules),
];
