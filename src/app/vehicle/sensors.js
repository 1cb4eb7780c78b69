/** @import { Fact } from "../core/dom.js" */
/** @import { Fix } from "../core/types.js" */
/** @import { Catalogue } from "../fleet/catalogue.js" */
/** @import { Measure } from "./measures.js" */
import { compareNames, quantity } from "../core/format.js";
import { knownMeasures, sensorMeasures } from "./measures.js";

/** @param {unknown} value */
function spellAsSent(value) {
  if (typeof value === "boolean") return value ? "On" : "Off";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/**
 * @param {Measure} measure
 * @param {Fix} fix
 */
function spell({ read, unit, decimals, sources }, fix) {
  const value = read(fix);
  if (typeof value === "number") return quantity(value, unit, decimals);
  if (value != null) return spellAsSent(value);
  // The server drops the code that a faulty temperature probe sends.
  const isFaulty = unit === "°C" && sources.some((name) => name in (fix.attributes ?? {}));
  return isFaulty ? "No reading" : "";
}

/**
 * The readable values, then the attributes that none of them stands for, as the tracker sent them.
 * @param {Fix} fix
 * @param {Catalogue} catalogue
 * @returns {Fact[]}
 */
export function sensorFacts(fix, catalogue) {
  const { attributes = {} } = fix;
  const measures = [...sensorMeasures(catalogue, fix.device, fix), ...knownMeasures()];
  const shown = measures.filter((measure) => spell(measure, fix));
  const sources = new Set(shown.flatMap((measure) => measure.sources));
  const raw = Object.keys(attributes).filter((name) => !sources.has(name));
  /** @type {Fact[]} */
  const facts = shown.map((measure) => [measure.label, spell(measure, fix)]);
  for (const name of raw.sort(compareNames)) facts.push([name, spellAsSent(attributes[name])]);
  return facts;
}
