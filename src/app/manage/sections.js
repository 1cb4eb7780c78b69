/** @import { Signal } from "../core/signal.js" */
/** @import { Status } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { startMap } from "../map/map.js" */
/** @import { ZoneList } from "../places/zone-list.js" */
import { mayAdminister, mayAdministerDepot, mayDispatch } from "../core/account.js";
import { auditSection } from "./audit.js";
import { driversSection } from "./drivers.js";
import { importSection } from "./import.js";
import { rulesSection } from "./rules.js";
import { sensorsSection } from "./sensors.js";
import { sharesSection } from "./shares.js";
import { tokensSection } from "./tokens.js";
import { trackersSection } from "./trackers.js";
import { usersSection } from "./users.js";
import { vehiclesSection } from "./vehicles.js";
import { zonesSection } from "./zones.js";

/**
 * @typedef {object} Context What the rest of the app lends to a section.
 * @property {Fleet} fleet
 * @property {ZoneList} zones
 * @property {ReturnType<typeof startMap>} map
 * @property {Signal<Status>} status
 *
 * @typedef {{node: HTMLElement, show: () => void, hide: () => void}} Section
 *
 * @typedef {object} SectionEntry
 * @property {string} name As the address has it.
 * @property {string} title
 * @property {string} purpose
 * @property {() => boolean} isAllowed
 * @property {(context: Context) => Section} create Called when it is first opened.
 */

/** @type {SectionEntry[]} */
export const SECTIONS = [
  {
    name: "trackers",
    title: "Trackers",
    purpose: "The devices and phones that send positions.",
    isAllowed: mayAdminister,
    create: trackersSection,
  },
  {
    name: "vehicles",
    title: "Vehicles",
    purpose: "A vehicle keeps its history when its tracker is swapped.",
    isAllowed: mayAdminister,
    create: vehiclesSection,
  },
  {
    name: "drivers",
    title: "Drivers",
    purpose: "Name each driver's key or card, and the log book shows the name.",
    isAllowed: mayAdministerDepot,
    create: driversSection,
  },
  {
    name: "sensors",
    title: "Sensors",
    purpose: "Turn a number that a tracker sends into a reading with a name and a unit.",
    isAllowed: mayAdministerDepot,
    create: sensorsSection,
  },
  {
    name: "import",
    title: "Import",
    purpose: "Add or change many at once from a spreadsheet. You see the changes first.",
    isAllowed: mayAdministerDepot,
    create: importSection,
  },
  {
    name: "zones",
    title: "Zones",
    purpose: "Named areas, such as the depot or a customer's yard.",
    isAllowed: mayDispatch,
    create: zonesSection,
  },
  {
    name: "rules",
    title: "Rules",
    purpose: "What counts as an event, and who is told.",
    isAllowed: mayDispatch,
    create: rulesSection,
  },
  {
    name: "shares",
    title: "Share links",
    purpose: "A link shows one vehicle's live position, and nothing else, until it expires.",
    isAllowed: mayDispatch,
    create: sharesSection,
  },
  {
    name: "users",
    title: "Users",
    purpose: "Who can sign in, what they may do, and which vehicles they see.",
    isAllowed: mayAdminister,
    create: usersSection,
  },
  {
    name: "tokens",
    title: "Tokens",
    purpose: "Secrets for wall screens, programs, phones and depots, which have no password.",
    isAllowed: mayAdminister,
    create: tokensSection,
  },
  {
    name: "audit",
    title: "Audit log",
    purpose: "Who changed what, in the browser or with a command.",
    isAllowed: mayAdministerDepot,
    create: auditSection,
  },
];
