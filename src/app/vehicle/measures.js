// What a fix can tell of a vehicle, each with its name and in the units that people read.
/** @import { Fix } from "../core/types.js" */
/** @import { Catalogue } from "../fleet/catalogue.js" */
import { compareNames } from "../core/format.js";
import { toDistance, toLength, units } from "../core/units.js";

/**
 * @typedef {object} Measure
 * @property {string} key Its name in the address.
 * @property {string} label
 * @property {string} unit
 * @property {(fix: Fix) => unknown} read Undefined if the fix does not have it.
 * @property {number} [decimals] Without it, as many as the value needs.
 * @property {string[]} sources The attributes that it is read from.
 */

const DRIVER_KEYS = ["driver", "io78", "io207", "driverUniqueId"];

/**
 * @param {string} name
 * @param {string} label
 * @param {{unit?: string, decimals?: number, convert?: (raw: number) => number}} [how]
 * @returns {Measure}
 */
function attributeMeasure(name, label, { unit = "", decimals, convert } = {}) {
  /** @param {Fix} fix */
  const read = ({ attributes }) => {
    const raw = attributes?.[name];
    return typeof raw === "number" && convert ? convert(raw) : raw;
  };
  return { key: name, label, unit, decimals, read, sources: [name] };
}

/**
 * Those with a fixed meaning.
 * @returns {Measure[]}
 */
export function knownMeasures() {
  const volts = { unit: "V", decimals: 2, convert: (/** @type {number} */ mv) => mv / 1000 };
  const length = { unit: units.length, decimals: 0, convert: toLength };
  const distance = { unit: units.distance, decimals: 1, convert: toDistance };
  return [
    attributeMeasure("alarm", "Alarm"),
    attributeMeasure("ignition", "Ignition"),
    attributeMeasure("odometer_m", "Odometer", distance),
    attributeMeasure("supply_mv", "Supply", volts),
    attributeMeasure("battery_mv", "Battery", volts),
    attributeMeasure("battery_percent", "Battery charge", { unit: "%", decimals: 0 }),
    attributeMeasure("accuracy_m", "Accuracy", length),
    attributeMeasure("hdop", "HDOP"),
    {
      key: "altitude_m",
      label: "Altitude",
      unit: units.length,
      decimals: 0,
      read: ({ altitude_m }) => (altitude_m == null ? undefined : toLength(altitude_m)),
      sources: [],
    },
    {
      key: "satellites",
      label: "Satellites",
      unit: "",
      read: (fix) => fix.satellites,
      sources: [],
    },
  ];
}

/**
 * "fuel_level" is "Fuel level".
 * @param {string} name
 */
const labelOf = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/**
 * The standard IO numbers are Teltonika's, and a fix with `io_maker` has another maker's.
 * @param {string} attribute
 * @param {Fix} [fix]
 */
const hasStandardMeaning = (attribute, fix) =>
  fix?.attributes?.io_maker === undefined || !/^io\d+$/.test(attribute);

/**
 * A tracker's sensors: its driver, the depot's own, and the standard ones.
 * @param {Catalogue} catalogue
 * @param {string} tracker
 * @param {Fix} [fix] The one that they are for, if there is only one.
 * @returns {Measure[]}
 */
export function sensorMeasures(catalogue, tracker, fix) {
  const { own, standard: allStandard } = catalogue.sensorsOf(tracker);
  const standard = allStandard.filter(({ from }) => hasStandardMeaning(from, fix));
  const driverKeys = DRIVER_KEYS.filter((name) => hasStandardMeaning(name, fix));
  const sensors = [...own, ...standard];
  const names = [...new Set(sensors.map(({ name }) => name))].sort(compareNames);
  const measures = names.map((name) => {
    const ownSensor = own.find((sensor) => sensor.name === name);
    if (ownSensor) return sensorMeasure(name, name, ownSensor.unit, [ownSensor.from]);
    const alike = standard.filter((sensor) => sensor.name === name);
    const sources = alike.map(({ from }) => from);
    const renamed = sources.filter((source) => own.some(({ from }) => from === source));
    return unlessRenamed(sensorMeasure(name, labelOf(name), alike[0].unit, sources), renamed);
  });
  return [sensorMeasure("driver", "Driver", null, driverKeys), ...measures];
}

/**
 * @param {string} name
 * @param {string} label
 * @param {string | null} unit
 * @param {string[]} sources
 * @returns {Measure}
 */
function sensorMeasure(name, label, unit, sources) {
  /** @param {Fix} fix */
  const read = ({ sensors = {} }) => (Object.hasOwn(sensors, name) ? sensors[name] : undefined);
  return { key: `sensor:${name}`, label, unit: unit ?? "", read, sources };
}

/**
 * A probe that the depot has named is not listed again under its standard name.
 * @param {Measure} measure
 * @param {string[]} renamed Those of its sources that one of the depot's sensors reads.
 * @returns {Measure}
 */
function unlessRenamed(measure, renamed) {
  /** @param {Fix} fix */
  const isRenamed = ({ attributes = {} }) => renamed.some((name) => name in attributes);
  return {
    ...measure,
    read: (fix) => (isRenamed(fix) ? undefined : measure.read(fix)),
    sources: measure.sources.filter((name) => !renamed.includes(name)),
  };
}
