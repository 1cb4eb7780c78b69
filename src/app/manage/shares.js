/** @import { Context } from "./sections.js" */
import { get, send } from "../core/api.js";
import { element } from "../core/dom.js";
import { counted, duration, quoted } from "../core/format.js";
import { secondsSince } from "../core/time.js";
import { remark } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { announce } from "../editing/notice.js";
import { RecordList } from "../editing/record-list.js";
import { addButton } from "../editing/record-table.js";
import { shareAnyVehicle, spellMinute } from "./share-form.js";

/**
 * @typedef {object} Share
 * @property {string} id
 * @property {string} vehicle
 * @property {string} created
 * @property {string} created_by
 * @property {string} expires
 */

const DAY_SECONDS = 86_400;

/** @param {AbortSignal} signal */
async function loadShares(signal) {
  /** @type {Share[]} */
  const shares = (await get("shares", {}, signal)).body.shares;
  return shares.sort((a, b) => Date.parse(b.created) - Date.parse(a.created));
}

/** @param {Share} share */
function describeEnd({ expires }) {
  const seconds = -secondsSince(Date.parse(expires));
  const days = Math.round(seconds / DAY_SECONDS);
  const left = days >= 2 ? counted(days, "day") : duration(seconds);
  return [spellMinute(expires), element("small", {}, `in ${left}`)];
}

/** @param {Share} share */
async function revoke({ id, vehicle }) {
  const revoked = await openForm({
    title: `Revoke the link to ${quoted(vehicle)}?`,
    submit: "Revoke",
    isDestructive: true,
    fields: () => [remark("It stops working at once, also for anybody who has it open.")],
    save: () => send("DELETE", "shares", { query: { id } }),
  });
  if (revoked) announce(`Revoked the link to ${quoted(vehicle)}.`);
}

/** @param {Context} context */
export function sharesSection({ fleet }) {
  return new RecordList({
    label: "Share links",
    load: loadShares,
    nameOf: ({ vehicle }) => vehicle,
    wordsOf: ({ created_by }) => [created_by],
    columns: [
      { title: "Vehicle", cell: ({ vehicle }) => vehicle },
      { title: "Ends", cell: describeEnd },
      { title: "Made", cell: ({ created }) => spellMinute(created) },
      { title: "By", cell: ({ created_by }) => created_by },
    ],
    actions: (share) => [{ label: "Revoke", run: () => revoke(share) }],
    tools: [addButton("Share a vehicle", () => shareAnyVehicle(fleet))],
    empty: [
      "No vehicle is being shared",
      "Send a customer a link, and they can watch their delivery arrive on their phone.",
    ],
  });
}
