// Making a link that shows one vehicle to somebody outside the depot.
/** @import { Choice, Field } from "../editing/fields.js" */
/** @import { Fleet, Vehicle } from "../fleet/fleet.js" */
import { send } from "../core/api.js";
import { compareNames, quoted, sentences } from "../core/format.js";
import { clockTime, dayAndMonth } from "../core/time.js";
import { remark, selectField } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { showSecret } from "../editing/secret-dialog.js";
import { nameField } from "./name-field.js";

/** @type {Choice[]} */
const LIFETIMES = [
  ["1h", "1 hour"],
  ["4h", "4 hours"],
  ["12h", "12 hours"],
  ["1d", "1 day"],
  ["3d", "3 days"],
  ["7d", "7 days"],
  ["30d", "30 days"],
];
const USUAL_LIFETIME = "4h";
const WHAT_IT_SHOWS =
  "Whoever has the link sees the vehicle's name and where it is now, without signing in. They see no history and no other vehicle.";
const ONLY_HERE =
  "As it stands, it opens only on this computer: ask whoever runs the server to set its public address (web.public_url).";
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

/** @param {string} time */
export const spellMinute = (time) =>
  `${dayAndMonth(Date.parse(time))}, ${clockTime(Date.parse(time))}`;

/**
 * @param {string} title
 * @param {Field | string} vehicle The field that asks for it, or else its name or its tracker's id.
 */
async function makeLink(title, vehicle) {
  const isKnown = typeof vehicle === "string";
  const lifetime = { name: "expires_in", label: "The link works for", value: USUAL_LIFETIME };
  const share = await openForm({
    title,
    submit: "Make link",
    fields: () => [
      remark(WHAT_IT_SHOWS),
      !isKnown && vehicle,
      selectField({ ...lifetime, choices: LIFETIMES }),
    ],
    save: (values) => send("POST", "shares", { body: isKnown ? { ...values, vehicle } : values }),
  });
  if (!share) return;

  const link = share.link ?? location.origin + share.path;
  await showSecret({
    title: `Link to ${quoted(share.vehicle)}`,
    label: "Link",
    secret: link,
    advice: sentences(
      `It works until ${spellMinute(share.expires)}. To end it sooner, go to Manage, Share links.`,
      LOOPBACK.test(new URL(link).hostname) && ONLY_HERE,
    ),
  });
}

/** @param {Vehicle} vehicle */
export const canBeShared = ({ state, lacksTracker }) => state !== "held" && !lacksTracker;

/** @param {Vehicle} vehicle */
export const shareVehicle = ({ subject, label }) => makeLink(`Share ${quoted(label)}`, subject);

/** @param {Fleet} fleet */
export function shareAnyVehicle(fleet) {
  /** @type {Choice[]} */
  const choices = [...fleet.vehicles.values()]
    .filter(canBeShared)
    .sort((a, b) => compareNames(a.label, b.label))
    // Two trackers may have one name.
    .map(({ subject, label }) => [subject, label === subject ? label : `${label} (${subject})`]);
  const field = { name: "vehicle", label: "Vehicle", required: true, none: "Choose…", choices };
  return makeLink("Share a vehicle", nameField(field));
}
