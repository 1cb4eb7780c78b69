// The form for a rule, which shows only what the chosen kind takes.
/** @import { Sensors } from "../core/types.js" */
/** @import { Choice, Field, Values } from "../editing/fields.js" */
/** @import { SavedRule } from "./rule-wording.js" */
import { seesWholeDepot } from "../core/account.js";
import { get, send } from "../core/api.js";
import { compareNames, quoted } from "../core/format.js";
import { timeZone } from "../core/time.js";
import { toSpeed, units } from "../core/units.js";
import { checklistField, numberField, remark, selectField, textField } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { groupField } from "../editing/group-field.js";
import { announce } from "../editing/notice.js";
import { Mistake } from "../editing/refusal.js";
import { ALARM_KINDS } from "../events/kinds.js";
import { loadZones } from "../zone-editing/records.js";
import { durationField } from "./duration-field.js";
import { hoursField } from "./hours-field.js";
import { nameField } from "./name-field.js";
import { TRIGGERS, isCrossingKind, shownSpeed } from "./rule-wording.js";

/** @typedef {{zones: string[], channels: string[], sensors: string[]}} Names What a rule can name. */

const DAY_SECONDS = 86_400;
/** How long something must last, in seconds: what a new rule begins with, and the limits. */
const DURATIONS = [
  { kinds: ["speeding", "sensor", "out_of_hours"], label: "For at least", usual: 0 },
  { kinds: ["idling"], label: "Standing for at least", usual: 300 },
  {
    kinds: ["silent"],
    label: "Silent for at least",
    usual: 3600,
    least: 1,
    most: 366 * DAY_SECONDS,
  },
];
const NO_CHANNELS =
  "Its events are listed under Events. To have them sent by mail or to another program, ask whoever runs the server to set up a channel.";
const ALARM_NOTE = "These are listed under Events even without a rule. A rule only sends them on.";

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<SavedRule[]>}
 */
export const loadRules = async (signal) => (await get("rules", {}, signal)).body.rules;

/** @returns {Promise<Names>} */
async function loadNames() {
  const [zones, channels, sensors] = await Promise.all([
    loadZones(),
    get("channels"),
    get("sensors"),
  ]);
  /** @type {Sensors} */
  const { sensors: own, standard } = sensors.body;
  return {
    zones: zones.map(({ name }) => name).sort(compareNames),
    channels: channels.body.channels,
    sensors: [...new Set([...own, ...standard].map(({ name }) => name))],
  };
}

/**
 * @param {string[]} kinds
 * @returns {(values: Values) => boolean}
 */
const isOn =
  (...kinds) =>
  ({ on }) =>
    kinds.includes(on);

/** @param {Partial<SavedRule>} rule */
const speedLimitOf = ({ on, over }) => (on === "speeding" && over ? shownSpeed(over) : null);

/**
 * @param {Partial<SavedRule>} rule
 * @param {Names} names
 */
function thresholdFields(rule, { sensors }) {
  const { sensor, over, under } = rule.on === "sensor" ? rule : {};
  const shownIf = isOn("sensor");
  return [
    numberField({
      name: "speed",
      label: `Faster than (${units.speed})`,
      value: speedLimitOf(rule),
      required: true,
      attributes: { min: 0.1 },
      shownIf: isOn("speeding"),
    }),
    textField({
      name: "sensor",
      label: "Sensor",
      value: sensor,
      required: true,
      suggestions: sensors,
      hint: "Pick one, or type the name of a number that the tracker sends.",
      shownIf,
    }),
    numberField({ name: "over", label: "Above", value: over, shownIf }),
    numberField({
      name: "under",
      label: "Below",
      value: under,
      hint: "Fill in one or both, in the sensor's own unit.",
      shownIf,
    }),
  ];
}

/** @param {Partial<SavedRule>} rule */
function durationFields({ on = "", for_seconds }) {
  return DURATIONS.map(({ kinds, label, usual, least = 0, most = DAY_SECONDS }) => {
    const value = kinds.includes(on) ? (for_seconds ?? usual) : usual;
    const shownIf = isOn(...kinds);
    return durationField({ name: "for_seconds", label, value, least, most, shownIf });
  });
}

/**
 * Each has two wordings, of which one is shown at a time.
 * @param {Partial<SavedRule>} rule
 * @param {Names} names
 */
function placeAndTimeFields(rule, { zones }) {
  /** @type {Choice[]} */
  const choices = zones.map((name) => [name, name]);
  const zone = { name: "zone", value: rule.zone, choices };
  const hours = { name: "hours", value: rule.hours ?? "" };
  const clock = `Times are the depot's (${timeZone()}), and may run past midnight.`;
  return [
    nameField({
      ...zone,
      label: "Zone",
      none: "Any zone",
      shownIf: ({ on }) => isCrossingKind(on),
    }),
    hoursField({
      ...hours,
      label: "Working hours",
      required: true,
      hint: clock,
      shownIf: isOn("out_of_hours"),
    }),
    nameField({
      ...zone,
      label: "Where",
      none: "Anywhere",
      shownIf: ({ on }) => !isCrossingKind(on),
    }),
    hoursField({
      ...hours,
      label: "Only at these hours",
      hint: `With none, it holds at all times. ${clock}`,
      shownIf: ({ on }) => on !== "out_of_hours",
    }),
  ];
}

/**
 * @param {Partial<SavedRule>} rule
 * @param {Names} names
 */
function channelField({ notify = [] }, { channels }) {
  /** @type {Choice[]} */
  const choices = [...new Set([...channels, ...notify])].map((name) => [
    name,
    channels.includes(name) ? name : `${name} (no longer set up: untick it)`,
  ]);
  if (choices.length === 0) return remark(NO_CHANNELS);
  const hint = "With none ticked, its events are only listed under Events.";
  return checklistField({ name: "notify", label: "Send to", value: notify, choices, hint });
}

/**
 * @param {Partial<SavedRule>} rule
 * @param {Names} names
 * @returns {(Field | false)[]}
 */
function ruleFields(rule, names) {
  return [
    !rule.version && textField({ name: "name", label: "Name", required: true }),
    selectField({ name: "on", label: "When a vehicle", value: rule.on, choices: [...TRIGGERS] }),
    remark(ALARM_NOTE, { shownIf: isOn(...ALARM_KINDS) }),
    ...thresholdFields(rule, names),
    ...durationFields(rule),
    ...placeAndTimeFields(rule, names),
    groupField({ value: rule.group, hint: "Leave it empty for every vehicle." }),
    channelField(rule, names),
  ];
}

/**
 * A limit that was left alone goes back as it came, or rounding would move it with each save.
 * @param {number} speed In the depot's units.
 * @param {Partial<SavedRule>} rule
 */
const toKmh = (speed, rule) => (speed === speedLimitOf(rule) ? rule.over : speed / toSpeed(1));

/**
 * @param {Values} values
 * @param {Partial<SavedRule>} rule
 */
function bodyOf(values, rule) {
  const { on, over = null, under = null } = values;
  if (on === "sensor" && over === null && under === null) {
    throw new Mistake("Fill in Above, Below or both.");
  }
  if (over !== null && under !== null && under > over) {
    throw new Mistake("Below is more than Above, so every reading would be an event.");
  }
  // Its messages would name the zones of other groups.
  if (!seesWholeDepot() && isCrossingKind(on) && !values.zone && values.notify?.length) {
    throw new Mistake("To have this sent on, choose one zone.");
  }
  return {
    name: rule.name ?? values.name,
    on,
    zone: values.zone || null,
    group: values.group || null,
    over: on === "speeding" ? toKmh(values.speed, rule) : over,
    under,
    sensor: values.sensor ?? null,
    for_seconds: values.for_seconds ?? null,
    hours: values.hours || null,
    notify: values.notify ?? [],
    version: rule.version,
  };
}

/** @param {SavedRule} [saved] Without it, the form makes a new rule. */
export async function openRuleForm(saved) {
  const names = await loadNames();
  const answer = await openForm({
    title: saved ? `Edit the rule ${quoted(saved.name)}` : "Add a rule",
    record: /** @type {Partial<SavedRule>} */ (saved ?? {}),
    fields: (rule) => ruleFields(rule, names),
    save: (values, rule) => send(saved ? "PUT" : "POST", "rules", { body: bodyOf(values, rule) }),
    reload: saved && (async () => (await loadRules()).find(({ name }) => name === saved.name)),
  });
  if (answer) announce(`Saved the rule ${quoted(answer.name)}.`);
}
