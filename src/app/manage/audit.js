/** @import { Column } from "../editing/record-table.js" */
/** @import { Section } from "./sections.js" */
import { get } from "../core/api.js";
import { element, setText } from "../core/dom.js";
import { count } from "../core/format.js";
import { moment } from "../core/time.js";
import { RecordList } from "../editing/record-list.js";
import { spellAction } from "./audit-wording.js";

/**
 * @typedef {object} AuditEntry
 * @property {string} time
 * @property {string} who
 * @property {"browser" | "command" | "depot"} via
 * @property {string} action
 * @property {string | null} subject
 * @property {string | null} detail
 * @property {"done" | "failed" | "unfinished"} outcome
 */

const MOST_ENTRIES = 1000;
const PERIODS = {
  "1d": "Last 24 hours",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
  "365d": "Last year",
};
const WAYS = {
  browser: "in the browser",
  command: "with a command",
  depot: "forwarded by that depot",
};
const MISHAPS = { done: "", failed: "failed", unfinished: "not finished" };

/** @param {AuditEntry} entry */
function actionCell({ action, outcome }) {
  return [
    spellAction(action),
    MISHAPS[outcome] && element("span", { class: "incomplete" }, MISHAPS[outcome]),
  ];
}

/** @param {AuditEntry} entry */
function subjectCell({ subject, detail }) {
  return [subject, detail && element("small", {}, element("bdi", {}, detail))];
}

/** @type {Column<AuditEntry>[]} */
const COLUMNS = [
  { title: "When", cell: ({ time }) => moment(Date.parse(time)) },
  { title: "Who", cell: ({ who, via }) => [who, element("small", {}, WAYS[via])] },
  { title: "Action", cell: actionCell },
  { title: "What", cell: subjectCell },
];

/** @returns {Section} */
export function auditSection() {
  const options = Object.entries(PERIODS).map(([value, label]) =>
    element("option", { value }, label),
  );
  const period = element("select", { "aria-label": "Period" }, ...options);
  period.value = "7d";
  const cut = element("p", { class: "note", role: "status" });

  /**
   * @param {AbortSignal} signal
   * @returns {Promise<AuditEntry[]>}
   */
  async function load(signal) {
    const { body } = await get("audit", { since: period.value, limit: `${MOST_ENTRIES}` }, signal);
    const note = `Only the latest ${count(body.entries.length)} are listed and searched.`;
    setText(cut, body.has_more ? note : "");
    return body.entries;
  }

  const list = new RecordList({
    label: "Changes",
    load,
    // With no name to rank by, a search keeps the order of time.
    nameOf: () => "",
    wordsOf: ({ who, action, subject, detail }) => [
      [who, spellAction(action), subject, detail].join(" "),
    ],
    columns: COLUMNS,
    tools: [period],
    empty: ["No changes", "Nothing was changed in this period."],
  });
  list.node.append(cut);
  period.addEventListener("change", () => list.refresh());
  return list;
}
