/** @import { SavedRule } from "./rule-wording.js" */
import { mayEditGroup } from "../core/account.js";
import { element } from "../core/dom.js";
import { compareNames, quoted } from "../core/format.js";
import { RecordList } from "../editing/record-list.js";
import { addButton } from "../editing/record-table.js";
import { confirmRemoval } from "../editing/removal.js";
import { ALARM_KINDS } from "../events/kinds.js";
import { loadRules, openRuleForm } from "./rule-form.js";
import { describeLimits, describeRule } from "./rule-wording.js";

/** @param {string} text */
const muted = (text) => element("span", { class: "muted" }, text);

/** @param {SavedRule} rule */
function conditionCell(rule) {
  const limits = describeLimits(rule).map((limit) => element("small", {}, limit));
  return [describeRule(rule), ...limits];
}

/** @param {SavedRule} rule */
function deleteRule({ name, version, on }) {
  const consequence = ALARM_KINDS.includes(on)
    ? "These alarms will still be listed under Events, but this rule will no longer send them on."
    : "Its events will no longer be listed, for past days too.";
  const what = `the rule ${quoted(name)}`;
  return confirmRemoval({ path: "rules", query: { name, version }, what, consequence });
}

export function rulesSection() {
  return new RecordList({
    label: "Rules",
    load: async (signal) => (await loadRules(signal)).sort((a, b) => compareNames(a.name, b.name)),
    nameOf: ({ name }) => name,
    wordsOf: (rule) => [describeRule(rule), rule.zone, rule.group, ...rule.notify],
    columns: [
      { title: "Name", cell: ({ name }) => name },
      { title: "When", cell: conditionCell },
      { title: "Group", cell: ({ group }) => group ?? muted("All vehicles") },
      { title: "Sent to", cell: ({ notify }) => notify.join(", ") || muted("Only listed") },
    ],
    actions: (rule) => [
      mayEditGroup(rule.group) && { label: "Edit", run: () => openRuleForm(rule) },
      mayEditGroup(rule.group) && { label: "Delete", run: () => deleteRule(rule) },
    ],
    tools: [addButton("Add rule", () => openRuleForm())],
    empty: [
      "No rules yet",
      "Add one to learn of speeding, or of a vehicle that leaves the yard at night. An SOS is shown even without one.",
    ],
  });
}
