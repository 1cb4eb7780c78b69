/** @import { Device } from "../core/types.js" */
/** @import { Column } from "../editing/record-table.js" */
/** @import { Context, Section } from "./sections.js" */
import { mayEditGroup, seesWholeDepot } from "../core/account.js";
import { element, setText } from "../core/dom.js";
import { ago, compareNames, dotted } from "../core/format.js";
import { secondsSince } from "../core/time.js";
import { showMessage } from "../editing/dialog.js";
import { RecordList } from "../editing/record-list.js";
import { actionButton, addButton } from "../editing/record-table.js";
import { connectionGuide } from "../fleet/connection-guide.js";
import { spellHeld } from "../fleet/first-steps.js";
import { STATES, stateIcon } from "../fleet/states.js";
import { isDepotStatus } from "../shell/status.js";
import { loadedCatalogue } from "./records.js";
import {
  addTracker,
  approveTracker,
  deleteTracker,
  editTracker,
  trackerLabel,
} from "./tracker-forms.js";

/** @param {Device} tracker */
const isHeld = ({ state }) => state === "held";

/** @type {(a: Device, b: Device) => number} */
const heldFirst = (a, b) =>
  Number(isHeld(b)) - Number(isHeld(a)) || compareNames(trackerLabel(a), trackerLabel(b));

/** @param {Device} tracker */
function nameCell(tracker) {
  const details = dotted(tracker.name && tracker.device, tracker.model);
  return [trackerLabel(tracker), details && element("small", {}, element("bdi", {}, details))];
}

/** @param {Device} tracker */
function stateCell({ state, last_seen }) {
  const contact = last_seen
    ? `Heard ${ago(secondsSince(Date.parse(last_seen)))}`
    : "Never heard from";
  const label = state === "held" ? "Awaits approval" : STATES[state].label;
  return [stateIcon(state), label, element("small", {}, contact)];
}

/** @type {Column<Device>[]} */
const COLUMNS = [
  { title: "Tracker", cell: nameCell },
  { title: "State", cell: stateCell },
  { title: "Group", cell: ({ group, vehicle_group }) => vehicle_group ?? group },
  { title: "In vehicle", cell: ({ vehicle }) => vehicle },
];

/** @param {Device} tracker */
function actionsFor(tracker) {
  const mayEdit = !isHeld(tracker) && mayEditGroup(tracker.group);
  const mayApprove = isHeld(tracker) && seesWholeDepot();
  return [
    mayApprove && { label: "Approve", isPrimary: true, run: () => approveTracker(tracker) },
    mayEdit && { label: "Edit", run: () => editTracker(tracker) },
    seesWholeDepot() && { label: "Delete", run: () => deleteTracker(tracker) },
  ];
}

/**
 * @param {Context} context
 * @returns {Section}
 */
export function trackersSection({ fleet, status }) {
  function explainConnecting() {
    if (!isDepotStatus(status.value)) return;
    showMessage("Connect a tracker or a phone", connectionGuide(status.value));
  }

  const list = new RecordList({
    label: "Trackers",
    load: async () => [...(await loadedCatalogue(fleet)).trackers.values()].sort(heldFirst),
    nameOf: trackerLabel,
    wordsOf: (tracker) => [
      tracker.device,
      tracker.model,
      tracker.vehicle,
      tracker.vehicle_group ?? tracker.group,
    ],
    columns: COLUMNS,
    actions: actionsFor,
    tools: seesWholeDepot()
      ? [
          actionButton("How to connect one", explainConnecting),
          addButton("Add tracker", addTracker),
        ]
      : [],
    empty: [
      "No trackers yet",
      seesWholeDepot() ? "One appears here as soon as it connects." : "None is in your groups.",
    ],
  });
  fleet.catalogue.watch(() => list.refresh());

  const prompt = element("p", { class: "note held-note", role: "status" });
  list.node.prepend(prompt);
  status.watch(({ devices: { held } }) => {
    const advice = `${spellHeld(held)}. Approve those that are yours, and delete any others.`;
    setText(prompt, held > 0 && seesWholeDepot() ? advice : "");
  });
  return list;
}
