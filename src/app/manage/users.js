/** @import { Role } from "../core/account.js" */
/** @import { Values } from "../editing/fields.js" */
/** @import { Section } from "./sections.js" */
import { ROLE_LABELS, account, spellGroups } from "../core/account.js";
import { send } from "../core/api.js";
import { element } from "../core/dom.js";
import { quoted } from "../core/format.js";
import { checkField, selectField, textField } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { announce } from "../editing/notice.js";
import { RecordList } from "../editing/record-list.js";
import { addButton } from "../editing/record-table.js";
import { confirmRemoval } from "../editing/removal.js";
import { newPasswordFields, newPasswordIn } from "../shell/passwords.js";
import { groupsToGive, isWithinReach, reachFields, reachIn } from "./reach-fields.js";
import { byName, loadList, spellInstant, stillThere } from "./records.js";

/** @typedef {{name: string, role: Role, groups: string[], created: string, version: string}} User */

const ROLES_EXPLAINED =
  "A viewer only looks. A dispatcher also edits zones and rules, acknowledges alerts and shares links. An admin also manages vehicles, users and tokens.";

/**
 * @param {AbortSignal} [signal]
 * @returns {Promise<User[]>}
 */
const loadUsers = async (signal) => byName(await loadList("users", signal));

/** @param {string} name */
const loadUser = async (name) => (await loadUsers()).find((user) => user.name === name);

/**
 * @param {Partial<User>} user
 * @param {string[]} offered
 */
function accessFields({ role, groups }, offered) {
  const choices = Object.entries(ROLE_LABELS);
  return [
    selectField({ name: "role", label: "Role", value: role, choices, hint: ROLES_EXPLAINED }),
    ...reachFields(groups, offered),
  ];
}

/** @param {Values} values */
const accessIn = (values) => ({
  role: values.role,
  groups: reachIn(values),
  password: newPasswordIn(values),
});

async function addUser() {
  const offered = await groupsToGive();
  const saved = await openForm({
    title: "Add a user",
    submit: "Add",
    fields: () => [
      textField({ name: "name", label: "Name", required: true, hint: "What they sign in with." }),
      ...accessFields({}, offered),
      ...newPasswordFields("Password"),
    ],
    save: (values) => send("POST", "users", { body: { name: values.name, ...accessIn(values) } }),
  });
  if (saved) announce(`Added ${quoted(saved.name)}.`);
}

/** @param {User} user */
async function editUser({ name }) {
  const offered = await groupsToGive();
  const saved = await openForm({
    title: `Edit the user ${quoted(name)}`,
    record: await stillThere(loadUser(name)),
    reload: () => loadUser(name),
    fields: (user) => [
      ...accessFields(user, offered),
      checkField({
        name: "resets",
        label: "Set a new password",
        hint: "That signs them out everywhere.",
      }),
      ...newPasswordFields("New password", ({ resets }) => resets),
    ],
    save: (values, { version }) =>
      send("PUT", "users", { body: { name, version, ...accessIn(values) } }),
  });
  if (saved) announce(`Saved ${quoted(name)}.`);
}

/** @param {User} user */
async function deleteUser({ name }) {
  const { version } = await stillThere(loadUser(name));
  await confirmRemoval({
    path: "users",
    query: { name, version },
    what: `the user ${quoted(name)}`,
  });
}

/** @param {User} user */
function actionsFor(user) {
  if (user.name === account.name || !isWithinReach(user.groups)) return [];
  return [
    { label: "Edit", run: () => editUser(user) },
    { label: "Delete", run: () => deleteUser(user) },
  ];
}

/** @param {User} user */
const nameCell = ({ name }) => [name, name === account.name && element("small", {}, "You")];

/** @returns {Section} */
export function usersSection() {
  return new RecordList({
    label: "Users",
    load: loadUsers,
    nameOf: ({ name }) => name,
    wordsOf: ({ role, groups }) => [role, ...groups],
    columns: [
      { title: "User", cell: nameCell },
      { title: "Role", cell: ({ role }) => ROLE_LABELS[role] },
      { title: "Sees", cell: ({ groups }) => spellGroups(groups) },
      { title: "Added", cell: ({ created }) => spellInstant(created) },
    ],
    actions: actionsFor,
    tools: [addButton("Add user", addUser)],
    empty: ["No users", "Add one for each person who needs to sign in."],
  });
}
