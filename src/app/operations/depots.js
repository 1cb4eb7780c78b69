/** @import { DepotStatus, ForwardingDepot } from "../core/types.js" */
import { byId, element, setChildren, withCode } from "../core/dom.js";
import { ago, count, counted, dotted } from "../core/format.js";
import { moment } from "../core/time.js";

/**
 * A tracker chooses its own id, and these commands get pasted into a shell.
 * @param {string} word
 */
const shellWord = (word) => (/^[\w.:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * @param {string} action
 * @param {string} device
 */
function command(action, device) {
  // Or an id such as --all would be taken for the option.
  const endOfOptions = device.startsWith("-") ? "-- " : "";
  const id = element("bdi", { dir: "ltr" }, shellWord(device));
  return element("code", { class: "command" }, `trackyard depots ${action} ${endOfOptions}`, id);
}

/**
 * @param {string} depot
 * @param {string} device
 */
function contestedItem(depot, device) {
  return element(
    "li",
    {},
    element("strong", {}, element("bdi", {}, device)),
    element("p", {}, "To give it to this depot: ", command(`move --to ${depot}`, device)),
    element("p", {}, "To delete what is held: ", command(`discard --from ${depot}`, device)),
  );
}

/**
 * @param {string} name
 * @param {ForwardingDepot} depot
 */
function contestedParts(name, { contested, contested_devices }) {
  if (contested === 0) return [];
  const unlisted = contested - contested_devices.length;
  const ids = counted(contested, "id that is", "ids that are");
  const more = `Not listed: ${count(unlisted)} more. \`trackyard depots list\` shows them.`;
  return [
    element("p", { class: "bad" }, `Fixes are held for ${ids} not its own.`),
    element(
      "ul",
      { class: "contested" },
      ...contested_devices.map((id) => contestedItem(name, id)),
    ),
    unlisted > 0 && element("p", { class: "muted" }, ...withCode(more)),
  ];
}

/** @param {ForwardingDepot} depot */
function standing({ in_contact, behind, current_as_of }) {
  if (in_contact && !behind) return "Current.";
  const lastCurrent = current_as_of
    ? `Last current: ${moment(Date.parse(current_as_of))}.`
    : "It has not sent all of its history yet.";
  if (in_contact) return `Catching up. ${lastCurrent}`;
  return `Not in contact${behind ? ", and it had more to send" : ""}. ${lastCurrent}`;
}

/**
 * @param {[name: string, depot: ForwardingDepot]} entry
 * @param {number} now
 */
function depotItem([name, depot], now) {
  const contact = Date.parse(depot.last_contact);
  const silence = !depot.in_contact && ago((now - contact) / 1000);
  return element(
    "li",
    {},
    element("strong", {}, name),
    element("span", { class: "muted" }, dotted(`last contact ${moment(contact)}`, silence)),
    // Not in red, since one that reports by USB stick is never in contact.
    element("p", depot.in_contact ? {} : { class: "doubtful" }, standing(depot)),
    ...contestedParts(name, depot),
  );
}

/**
 * Shows the depots that forward to this server, if there are any.
 * @param {DepotStatus} status
 */
export function renderDepots({ depots, now }) {
  const items = Object.entries(depots).map((entry) => depotItem(entry, Date.parse(now)));
  byId("depots-card").hidden = items.length === 0;
  setChildren(byId("depots"), items);
}
