/** @import { VehicleRecord } from "../core/types.js" */
/** @import { Field, Values } from "../editing/fields.js" */
/** @import { Catalogue } from "../fleet/catalogue.js" */
import { send } from "../core/api.js";
import { element } from "../core/dom.js";
import { quoted } from "../core/format.js";
import { DATE_LIMITS, now, today } from "../core/time.js";
import { showMessage } from "../editing/dialog.js";
import { remark, selectField, textField } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { groupField, regroupingWarning } from "../editing/group-field.js";
import { announce } from "../editing/notice.js";
import { confirmRemoval } from "../editing/removal.js";
import {
  assignmentFields,
  assignmentHistory,
  assignmentIn,
  checkTrackerIsWhereShown,
  trackerField,
  unassignmentFields,
  unassignmentIn,
} from "./assignment-fields.js";
import { loadList, stillThere } from "./records.js";
import { changedDetails, detailsField } from "./vehicle-details-field.js";

/**
 * @param {string} name
 * @returns {Promise<VehicleRecord | undefined>}
 */
const loadVehicle = async (name) => (await loadList("vehicles")).find((each) => each.name === name);

/** @param {(VehicleRecord & {unknown_trackers: string[]}) | undefined} saved */
function report(saved) {
  if (!saved) return;
  announce(`Saved ${quoted(saved.name)}.`);
  for (const id of saved.unknown_trackers) {
    const advice = `No tracker has the id ${quoted(id)}. That is right if it has yet to connect. If it is a typing mistake, press Tracker beside the vehicle to mend it.`;
    showMessage("Saved, but check the tracker", element("p", {}, advice));
  }
}

/**
 * @param {string} name
 * @param {object} form
 * @param {string} form.title
 * @param {string} [form.submit]
 * @param {(vehicle: VehicleRecord) => (Field | false)[]} form.fields
 * @param {(values: Values, vehicle: VehicleRecord) => object} form.changeOf
 */
async function changeVehicle(name, { changeOf, ...form }) {
  const saved = await openForm({
    ...form,
    record: await stillThere(loadVehicle(name)),
    reload: () => loadVehicle(name),
    async save(values, vehicle) {
      const body = { name, version: vehicle.version, ...(await changeOf(values, vehicle)) };
      return send("PUT", "vehicles", { body });
    },
  });
  report(saved);
}

/**
 * @param {Partial<VehicleRecord>} vehicle
 * @param {Catalogue} catalogue
 */
function describingFields({ name, group, fields = {} }, catalogue) {
  const names = [...catalogue.vehicles.values()].flatMap((each) => Object.keys(each.fields));
  return [
    textField({ name: "name", label: "Name", value: name, required: true }),
    groupField({ value: group }),
    name !== undefined && regroupingWarning(group),
    detailsField(fields, [...new Set(names)]),
  ];
}

/** @param {Catalogue} catalogue */
export async function addVehicle(catalogue) {
  const saved = await openForm({
    title: "Add a vehicle",
    submit: "Add",
    fields: () => [
      ...describingFields({}, catalogue),
      trackerField(catalogue, { required: false }),
      ...assignmentFields(({ tracker }) => tracker !== ""),
    ],
    async save(values) {
      await checkTrackerIsWhereShown(values.tracker, catalogue);
      const { name, group, details } = values;
      const fields = changedDetails(details, {});
      const body = { name, group, fields, assign: assignmentIn(values) };
      return send("POST", "vehicles", { body });
    },
  });
  report(saved);
}

/**
 * @param {string} name
 * @param {Catalogue} catalogue
 */
export function editVehicle(name, catalogue) {
  return changeVehicle(name, {
    title: `Edit ${quoted(name)}`,
    fields: (vehicle) => describingFields(vehicle, catalogue),
    changeOf: (values, vehicle) => ({
      new_name: values.name === name ? undefined : values.name,
      group: values.group,
      fields: changedDetails(values.details, vehicle.fields),
    }),
  });
}

/**
 * @param {string} name
 * @param {Catalogue} catalogue
 */
export function changeTracker(name, catalogue) {
  /** @param {Values} values */
  const isRemoving = ({ step }) => step === "remove";
  /** @param {Values} values */
  const isFitting = (values) => !isRemoving(values);
  return changeVehicle(name, {
    title: `The tracker in ${quoted(name)}`,
    fields: (vehicle) => [
      vehicle.assignments.length > 0 && assignmentHistory(vehicle, catalogue),
      vehicle.assignments.length > 0 &&
        selectField({
          name: "step",
          label: "Change",
          choices: [
            ["fit", "Put a tracker in"],
            ["remove", "Leave it without a tracker"],
          ],
        }),
      trackerField(catalogue, { required: true, shownIf: isFitting }),
      ...assignmentFields(isFitting),
      ...unassignmentFields(isRemoving),
      remark("This also cancels the assignments that begin after that.", {
        isWarning: true,
        shownIf: (values) =>
          isRemoving(values) &&
          vehicle.assignments.some(({ from }) => Date.parse(from ?? "") > now()),
      }),
      remark("This changes past routes and reports too.", {
        isWarning: true,
        shownIf: (values) => (isRemoving(values) ? values.stop : values.start) !== "now",
      }),
    ],
    async changeOf(values) {
      await checkTrackerIsWhereShown(values.tracker, catalogue);
      return { assign: assignmentIn(values), unassign_from: unassignmentIn(values) };
    },
  });
}

/** @param {string} name */
export function retireVehicle(name) {
  return changeVehicle(name, {
    title: `Retire ${quoted(name)}?`,
    submit: "Retire",
    fields: () => [
      remark("It leaves the map. What it drove up to the end of its last day stays in reports."),
      textField({
        name: "retire_on",
        label: "Last day",
        type: "date",
        value: today.value,
        required: true,
        attributes: DATE_LIMITS,
      }),
    ],
    changeOf: ({ retire_on }) => ({ retire_on }),
  });
}

/** @param {string} name */
export function reinstateVehicle(name) {
  return changeVehicle(name, {
    title: `Put ${quoted(name)} back in service?`,
    submit: "Reinstate",
    fields: () => [remark("It returns to the map.")],
    changeOf: () => ({ reinstate: true }),
  });
}

/** @param {string} name */
export async function deleteVehicle(name) {
  const { version } = await stillThere(loadVehicle(name));
  const what = `the vehicle ${quoted(name)}`;
  await confirmRemoval({ path: "vehicles", query: { name, version }, what });
}
