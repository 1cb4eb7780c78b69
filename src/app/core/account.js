// Who is using this page. It never changes while the page lives: any change reloads it.
// These answers only decide what is offered. The server decides what is allowed.

/**
 * @typedef {"viewer" | "dispatcher" | "admin"} Role
 *
 * @typedef {object} Account
 * @property {"user" | "token" | "local"} kind "local" reads on the server's own machine, unnamed.
 * @property {string | null} name
 * @property {Role} role
 * @property {string[]} groups Empty for the whole depot.
 * @property {boolean} has_users
 */

/** @type {Record<Role, string>} */
export const ROLE_LABELS = { viewer: "Viewer", dispatcher: "Dispatcher", admin: "Admin" };

/** @type {Account} */
export let account = { kind: "local", name: null, role: "viewer", groups: [], has_users: false };

/** @param {Account} signedIn */
export function setAccount(signedIn) {
  account = signedIn;
}

export const mayDispatch = () => account.kind === "user" && account.role !== "viewer";

export const mayAdminister = () => account.kind === "user" && account.role === "admin";

export const seesWholeDepot = () => account.groups.length === 0;

/** Some things belong to no group: new trackers, drivers, sensors and the audit log. */
export const mayAdministerDepot = () => mayAdminister() && seesWholeDepot();

/**
 * Whether a thing of this group is within reach. The role must allow the edit too.
 * @param {string | null | undefined} group
 */
export const mayEditGroup = (group) => seesWholeDepot() || account.groups.includes(group ?? "");

/** @param {string[]} groups Those that a user or a token is held to. */
export const spellGroups = (groups) => (groups.length > 0 ? groups.join(", ") : "The whole depot");
