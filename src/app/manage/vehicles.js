/** @import { VehicleRecord } from "../core/types.js" */
/** @import { Catalogue } from "../fleet/catalogue.js" */
/** @import { Context, Section } from "./sections.js" */
import { mayEditGroup } from "../core/account.js";
import { element } from "../core/dom.js";
import { now } from "../core/time.js";
import { RecordList } from "../editing/record-list.js";
import { addButton } from "../editing/record-table.js";
import { hasRetired } from "../fleet/catalogue.js";
import { byName, loadedCatalogue, spellDay } from "./records.js";
import {
  addVehicle,
  changeTracker,
  deleteVehicle,
  editVehicle,
  reinstateVehicle,
  retireVehicle,
} from "./vehicle-forms.js";

/** @param {VehicleRecord} vehicle */
function currentTracker({ assignments }) {
  const current = assignments.find(
    ({ from, to }) => (!from || Date.parse(from) <= now()) && (!to || now() < Date.parse(to)),
  );
  return current?.tracker;
}

/** @param {VehicleRecord} vehicle */
function nameCell(vehicle) {
  if (!vehicle.retired) return vehicle.name;
  const verb = hasRetired(vehicle) ? "Retired" : "Retires";
  return [vehicle.name, element("small", {}, `${verb} ${spellDay(vehicle.retired)}`)];
}

/**
 * @param {VehicleRecord} vehicle
 * @param {Catalogue} catalogue
 */
function trackerCell(vehicle, { trackers }) {
  const id = currentTracker(vehicle);
  if (!id) return element("span", { class: "muted" }, "None");
  const remark = trackers.has(id) ? trackers.get(id)?.name : "Has yet to connect";
  return [id, remark && element("small", {}, element("bdi", {}, remark))];
}

/** @param {VehicleRecord} vehicle */
function detailsCell({ fields }) {
  return Object.entries(fields).map(([name, value]) =>
    element("div", {}, element("bdi", { class: "muted" }, name), " ", element("bdi", {}, value)),
  );
}

/**
 * @param {VehicleRecord} vehicle
 * @param {Catalogue} catalogue
 */
function actionsFor({ name, group, retired }, catalogue) {
  if (!mayEditGroup(group)) return [];
  return [
    { label: "Edit", run: () => editVehicle(name, catalogue) },
    { label: "Tracker", run: () => changeTracker(name, catalogue) },
    retired
      ? { label: "Reinstate", run: () => reinstateVehicle(name) }
      : { label: "Retire", run: () => retireVehicle(name) },
    { label: "Delete", run: () => deleteVehicle(name) },
  ];
}

/**
 * @param {Context} context
 * @returns {Section}
 */
export function vehiclesSection({ fleet }) {
  async function load() {
    const vehicles = byName([...(await loadedCatalogue(fleet)).vehicles.values()]);
    return vehicles.sort((a, b) => Number(hasRetired(a)) - Number(hasRetired(b)));
  }

  const list = new RecordList({
    label: "Vehicles",
    load,
    nameOf: ({ name }) => name,
    wordsOf: (vehicle) => [
      vehicle.group,
      currentTracker(vehicle),
      ...Object.values(vehicle.fields),
    ],
    columns: [
      { title: "Vehicle", cell: nameCell },
      { title: "Group", cell: ({ group }) => group },
      { title: "Tracker", cell: (vehicle) => trackerCell(vehicle, fleet.catalogue.value) },
      { title: "Details", cell: detailsCell },
    ],
    actions: (vehicle) => actionsFor(vehicle, fleet.catalogue.value),
    tools: [addButton("Add vehicle", async () => addVehicle(await loadedCatalogue(fleet)))],
    empty: ["No vehicles yet", "Until a tracker is put in a vehicle, it is shown as its own."],
  });
  fleet.catalogue.watch(() => list.refresh());
  return list;
}
