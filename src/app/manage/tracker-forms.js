/** @import { Device } from "../core/types.js" */
/** @import { Choice, Values } from "../editing/fields.js" */
import { ApiError, devicePath, get, send } from "../core/api.js";
import { quoted } from "../core/format.js";
import { numberField, remark, selectField, textField } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { groupField, regroupingWarning } from "../editing/group-field.js";
import { announce } from "../editing/notice.js";
import { Mistake } from "../editing/refusal.js";
import { confirmRemoval } from "../editing/removal.js";
import { stillThere } from "./records.js";

/** @type {Choice} */
const NO_SPEED_UNIT = ["", "As the phone says, or else knots"];
/** @type {Choice[]} */
const SPEED_UNITS = [
  ["kmh", "km/h"],
  ["mph", "mph"],
  ["knots", "knots"],
  ["mps", "metres a second"],
];

/** @param {{device: string, name?: string}} tracker */
export const trackerLabel = ({ device, name }) => name || device;

/**
 * @param {string} id
 * @returns {Promise<(Device & {version: string}) | undefined>}
 */
async function loadTracker(id) {
  // A browser takes these for steps in a path, however they are encoded.
  if (id === "." || id === "..") {
    throw new Mistake("A tracker with this id can only be changed with “trackyard devices”.");
  }
  try {
    const { body } = await get(devicePath(id));
    // Once the id has gone, the path may match another tracker's name.
    return body.device === id ? body : undefined;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  }
}

/** @param {Partial<Device>} tracker */
function labelFields({ name, group, model, vehicle, last_fix, state }) {
  return [
    textField({
      name: "name",
      label: "Name",
      value: name,
      hint: vehicle
        ? `The map shows its vehicle's name, ${quoted(vehicle)}, instead.`
        : "What the map shows, such as Van 1.",
    }),
    groupField({ value: group }),
    Boolean(last_fix) && state !== "held" && regroupingWarning(group),
    textField({ name: "model", label: "Model", value: model, hint: "Optional, such as FMB920." }),
  ];
}

/** @param {Device} tracker */
function correctionFields({ speed_unit, clock_offset_seconds }) {
  return [
    selectField({
      name: "speed_unit",
      label: "A phone's speed unit",
      value: speed_unit,
      // Once set, a unit can be changed but not taken away.
      choices: speed_unit ? SPEED_UNITS : [NO_SPEED_UNIT, ...SPEED_UNITS],
    }),
    numberField({
      name: "hoursAhead",
      label: "Hours that its clock is ahead of UTC",
      value: (clock_offset_seconds ?? 0) / 3600,
      hint: "Leave it at 0 unless its times are wrong. It corrects the fixes that come from now on.",
    }),
  ];
}

/**
 * @param {Values} values
 * @param {Device & {version: string}} tracker
 */
function saveTracker({ hoursAhead, speed_unit, ...labels }, tracker) {
  const body = {
    ...labels,
    device: tracker.device,
    version: tracker.version,
    speed_unit: speed_unit || undefined,
    clock_offset_seconds: Math.round((hoursAhead ?? 0) * 3600),
  };
  return send("PUT", "devices", { body });
}

export async function addTracker() {
  const saved = await openForm({
    title: "Add a tracker",
    submit: "Add",
    fields: () => [
      textField({
        name: "device",
        label: "Id",
        required: true,
        hint: "The IMEI on its case, or the identifier in the phone's app.",
      }),
      ...labelFields({}),
    ],
    save: (body) => send("POST", "devices", { body }),
  });
  if (saved) announce(`Added ${quoted(trackerLabel(saved))}.`);
}

/** @param {Device} tracker */
export async function approveTracker(tracker) {
  const saved = await openForm({
    title: `Approve ${quoted(tracker.device)}`,
    submit: "Approve",
    fields: () => [
      remark("Check that this id is one of yours. It joins the map with all that it has sent."),
      ...labelFields(tracker),
    ],
    async save(labels) {
      // The same request would add it anew.
      await stillThere(loadTracker(tracker.device));
      return send("POST", "devices", { body: { ...labels, device: tracker.device } });
    },
  });
  if (saved) announce(`Approved ${quoted(trackerLabel(saved))}.`);
}

/** @param {Device} tracker */
export async function editTracker({ device }) {
  const saved = await openForm({
    title: `Edit the tracker ${quoted(device)}`,
    record: await stillThere(loadTracker(device)),
    reload: () => loadTracker(device),
    fields: (record) => [...labelFields(record), ...correctionFields(record)],
    save: saveTracker,
  });
  if (saved) announce(`Saved ${quoted(trackerLabel(saved))}.`);
}

/** @param {Device} tracker */
export async function deleteTracker({ device }) {
  const tracker = await stillThere(loadTracker(device));
  await confirmRemoval({
    path: "devices",
    query: { name: device, version: tracker.version },
    what: `the tracker ${quoted(trackerLabel(tracker))}`,
  });
}
