/** @import { Sensor } from "../core/types.js" */
/** @import { Choice, Values } from "../editing/fields.js" */
/** @import { Section } from "./sections.js" */
import { send } from "../core/api.js";
import { dotted, quoted } from "../core/format.js";
import { numberField, selectField, textField } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { announce } from "../editing/notice.js";
import { RecordList } from "../editing/record-list.js";
import { addButton } from "../editing/record-table.js";
import { Mistake } from "../editing/refusal.js";
import { confirmRemoval } from "../editing/removal.js";
import { byName, loadList, stillThere } from "./records.js";

/**
 * @typedef {{signed: boolean, bits: number | null, scale: number, offset: number}} Conversion
 * @typedef {Sensor & Conversion & {version: string}} SensorRecord
 */

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<SensorRecord[]>}
 */
const loadSensors = async (signal) => byName(await loadList("sensors", signal));

/** @param {Sensor} sensor */
const loadSensor = async ({ name, model }) =>
  (await loadSensors()).find((each) => each.name === name && each.model === model);

/** @param {Sensor} sensor */
const sensorLabel = ({ name, model }) => (model ? `${name} (${model})` : name);

/** @param {Partial<SensorRecord>} sensor */
function readingFields({ from, signed, bits, scale = 1, offset = 0, unit }) {
  // The command line takes any width.
  const widths = [...new Set([8, 16, 32, bits ?? 8])].sort((a, b) => a - b);
  /** @type {Choice[]} */
  const widthChoices = widths.map((width) => [String(width), `Yes, in ${width} bits`]);
  return [
    textField({
      name: "from",
      label: "Read from",
      value: from,
      required: true,
      hint: "As a vehicle's panel lists it under Sensors, such as io25.",
    }),
    numberField({ name: "scale", label: "Multiply by", value: scale, required: true }),
    numberField({ name: "offset", label: "Then add", value: offset, required: true }),
    textField({ name: "unit", label: "Unit", value: unit, hint: "Optional, such as °C." }),
    selectField({
      name: "sign",
      label: "Can it be below zero?",
      value: signed ? String(bits ?? "any") : "no",
      hint: "The tracker's manual gives the number of bits.",
      choices: [["no", "No"], ["any", "Yes"], ...widthChoices],
    }),
  ];
}

/** @param {Values} values */
function readingIn({ from, scale, offset, unit, sign }) {
  if (scale === 0) throw new Mistake("Multiplying by 0 would make every reading the same.");
  const bits = Number(sign) || null;
  return { from, scale, offset, unit: unit || null, signed: sign !== "no", bits };
}

async function addSensor() {
  const saved = await openForm({
    title: "Add a sensor",
    submit: "Add",
    fields: () => [
      textField({ name: "name", label: "Name", required: true, hint: "Such as fridge." }),
      ...readingFields({}),
      textField({ name: "model", label: "Only for the model", hint: "Empty for all trackers." }),
    ],
    save(values) {
      const body = { name: values.name, model: values.model || null, ...readingIn(values) };
      return send("POST", "sensors", { body });
    },
  });
  if (saved) announce(`Added ${quoted(saved.name)}.`);
}

/** @param {Sensor} sensor */
async function editSensor(sensor) {
  const saved = await openForm({
    title: `Edit the sensor ${quoted(sensorLabel(sensor))}`,
    record: await stillThere(loadSensor(sensor)),
    reload: () => loadSensor(sensor),
    fields: readingFields,
    save: (values, { name, model, version }) =>
      send("PUT", "sensors", { body: { name, model, version, ...readingIn(values) } }),
  });
  if (saved) announce(`Saved ${quoted(saved.name)}.`);
}

/** @param {Sensor} sensor */
async function deleteSensor(sensor) {
  const { name, model, version } = await stillThere(loadSensor(sensor));
  await confirmRemoval({
    path: "sensors",
    query: { name, model: model ?? undefined, version },
    what: `the sensor ${quoted(sensorLabel(sensor))}`,
    consequence: "The numbers that trackers sent are kept, so adding it again brings it all back.",
  });
}

/** @param {SensorRecord} sensor */
function spellConversion({ signed, scale, offset }) {
  const steps = dotted(
    signed && "may be below zero",
    scale !== 1 && `× ${scale}`,
    offset !== 0 && `${offset < 0 ? "−" : "+"} ${Math.abs(offset)}`,
  );
  return steps || "As it is sent";
}

/** @returns {Section} */
export function sensorsSection() {
  return new RecordList({
    label: "Sensors",
    load: loadSensors,
    nameOf: sensorLabel,
    wordsOf: ({ from, unit }) => [from, unit],
    columns: [
      { title: "Sensor", cell: ({ name }) => name },
      { title: "Read from", cell: ({ from }) => from },
      { title: "Conversion", cell: spellConversion },
      { title: "Unit", cell: ({ unit }) => unit },
      { title: "Model", cell: ({ model }) => model ?? "All" },
    ],
    actions: (sensor) => [
      { label: "Edit", run: () => editSensor(sensor) },
      { label: "Delete", run: () => deleteSensor(sensor) },
    ],
    tools: [addButton("Add sensor", addSensor)],
    empty: ["No sensors of your own", "The usual temperature and fuel sensors need no setting up."],
  });
}
