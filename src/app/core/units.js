// The server's answers are always metric. What people read follows its `units` setting.

const SYSTEMS = {
  kilometres: {
    distance: "km",
    metresPerDistance: 1000,
    speed: "km/h",
    length: "m",
    metresPerLength: 1,
    isMetric: true,
  },
  miles: {
    distance: "miles",
    metresPerDistance: 1609.344,
    speed: "mph",
    length: "ft",
    metresPerLength: 0.3048,
    isMetric: false,
  },
};

export let units = SYSTEMS.kilometres;

/** @param {keyof typeof SYSTEMS} name */
export function setUnits(name) {
  units = SYSTEMS[name];
}

/** @param {number} metres */
export const toDistance = (metres) => metres / units.metresPerDistance;

/** @param {number} kmh */
export const toSpeed = (kmh) => kmh / (units.metresPerDistance / 1000);

/** @param {number} metres */
export const toLength = (metres) => metres / units.metresPerLength;
