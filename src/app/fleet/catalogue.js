/** @import { Device, Sensors, VehicleRecord } from "../core/types.js" */
import { compareNames } from "../core/format.js";
import { today } from "../core/time.js";

/**
 * It leaves the map as its last day begins.
 * @param {VehicleRecord} record
 */
export const hasRetired = ({ retired }) => retired !== null && retired <= today.value;

/** @param {(string | null | undefined)[]} groups */
export function distinctGroups(groups) {
  return [...new Set(groups)].flatMap((group) => group || []).sort(compareNames);
}

/**
 * @param {VehicleRecord} record
 * @param {string} device
 * @param {number} time
 */
const hadTracker = ({ assignments }, device, time) =>
  assignments.some(
    ({ tracker, from, to }) =>
      tracker === device && (!from || Date.parse(from) <= time) && (!to || time < Date.parse(to)),
  );

/** Every tracker, vehicle and sensor that the server lists, on the map or not. */
export class Catalogue {
  /**
   * @param {Device[]} devices
   * @param {VehicleRecord[]} records
   * @param {Sensors} sensors
   */
  constructor(devices = [], records = [], sensors = { sensors: [], standard: [] }) {
    this.sensors = sensors;
    this.trackers = new Map(devices.map((device) => [device.device, device]));
    this.vehicles = new Map(records.map((record) => [record.name, record]));
    this.groups = distinctGroups([...devices, ...records].map(({ group }) => group));
  }

  /**
   * What the address calls the vehicle in a row of history. For a tracker that was in no vehicle,
   * the row's name is one that another may share.
   * @param {{device: string, vehicle: string}} row
   * @param {number} time
   */
  subjectOf({ device, vehicle }, time) {
    const record = this.vehicles.get(vehicle);
    return record && hadTracker(record, device, time) ? vehicle : device;
  }

  /**
   * The name of the vehicle that a tracker was in.
   * @param {string} tracker
   * @param {number} time
   */
  vehicleOf(tracker, time) {
    return [...this.vehicles.values()].find((record) => hadTracker(record, tracker, time))?.name;
  }

  /**
   * The sensors that a tracker's fixes are read with. Of two with one name, the first applies.
   * @param {string} tracker
   */
  sensorsOf(tracker) {
    const model = this.trackers.get(tracker)?.model?.toLowerCase();
    const { sensors, standard } = this.sensors;
    const forModel = sensors.filter((sensor) => model && sensor.model?.toLowerCase() === model);
    const forAll = sensors.filter((sensor) => !sensor.model);
    return { own: [...forModel, ...forAll], standard };
  }
}
