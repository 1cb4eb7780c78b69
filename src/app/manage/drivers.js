/** @import { Section } from "./sections.js" */
import { send } from "../core/api.js";
import { quoted } from "../core/format.js";
import { textField } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { announce } from "../editing/notice.js";
import { RecordList } from "../editing/record-list.js";
import { addButton } from "../editing/record-table.js";
import { confirmRemoval } from "../editing/removal.js";
import { byName, loadList, stillThere } from "./records.js";

/** @typedef {{key: string, name: string, version: string}} Driver */

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<Driver[]>}
 */
const loadDrivers = async (signal) => byName(await loadList("drivers", signal));

/** @param {string} key */
const loadDriver = async (key) => (await loadDrivers()).find((driver) => driver.key === key);

/** @param {string} [value] */
const nameField = (value) => textField({ name: "name", label: "Name", value, required: true });

async function addDriver() {
  const hint = "The number of their key or card. The log book shows it until it has a name.";
  const saved = await openForm({
    title: "Add a driver",
    submit: "Add",
    fields: () => [nameField(), textField({ name: "key", label: "Key", required: true, hint })],
    save: (body) => send("POST", "drivers", { body }),
  });
  if (saved) announce(`Added ${quoted(saved.name)}.`);
}

/** @param {Driver} driver */
async function editDriver({ key }) {
  const saved = await openForm({
    title: `Edit the driver with the key ${quoted(key)}`,
    record: await stillThere(loadDriver(key)),
    reload: () => loadDriver(key),
    fields: ({ name }) => [nameField(name)],
    save: ({ name }, { version }) => send("PUT", "drivers", { body: { key, name, version } }),
  });
  if (saved) announce(`Saved ${quoted(saved.name)}.`);
}

/** @param {Driver} driver */
async function deleteDriver({ key }) {
  const { name, version } = await stillThere(loadDriver(key));
  await confirmRemoval({
    path: "drivers",
    query: { name: key, version },
    what: `the driver ${quoted(name)}`,
  });
}

/** @returns {Section} */
export function driversSection() {
  return new RecordList({
    label: "Drivers",
    load: loadDrivers,
    nameOf: ({ name }) => name,
    wordsOf: ({ key }) => [key],
    columns: [
      { title: "Driver", cell: ({ name }) => name },
      { title: "Key", cell: ({ key }) => key },
    ],
    actions: (driver) => [
      { label: "Edit", run: () => editDriver(driver) },
      { label: "Delete", run: () => deleteDriver(driver) },
    ],
    tools: [addButton("Add driver", addDriver)],
    empty: ["No drivers yet", "They are only needed if drivers show a key or a card to a tracker."],
  });
}
