/** @import { Fact } from "../core/dom.js" */
/** @import { Diagnosis, Fault, Problem } from "../core/types.js" */
/** @import { Vehicle } from "../fleet/fleet.js" */
import { byId, element, setChildren, setFacts, withCode } from "../core/dom.js";
import { counted, dotted } from "../core/format.js";
import { moment } from "../core/time.js";
import { causeLabel } from "../fleet/causes.js";

/** A sound tracker has these too, as when it sleeps. So they are not coloured as faults. */
const MAY_BE_HARMLESS = ["silent", "no_position", "old_positions"];

/** @type {Record<string, string>} */
const MESSAGES = {
  position: "A position",
  no_lock: "A report without GPS lock",
  unsupported: "Not supported",
  unreadable: "Unreadable",
  other: "A login or heartbeat",
};

/** @type {Record<string, string>} */
const PROTOCOLS = {
  gt06: "GT06",
  h02: "H02",
  http: "HTTP",
  jt808: "JT/T 808",
  osmand: "OsmAnd",
  owntracks: "OwnTracks",
  queclink: "Queclink",
  ruptela: "Ruptela",
  teltonika: "Teltonika",
  traccar: "Traccar",
  wialon: "Wialon IPS",
};

/**
 * The problems worth showing. Old positions are to be expected of a tracker that is catching up.
 * @param {Diagnosis | null} diagnosis
 * @param {Vehicle | undefined} vehicle
 */
export function problemsOf(diagnosis, vehicle) {
  const isCatchingUp = [vehicle?.state, diagnosis?.state].includes("catching_up");
  return (diagnosis?.problems ?? []).filter(
    ({ cause, clock_offset_seconds: offset }) =>
      !isCatchingUp || cause !== "old_positions" || offset !== null,
  );
}

/** @param {Problem} problem */
function problemItem({ cause, explanation }) {
  const look = MAY_BE_HARMLESS.includes(cause) ? "note" : "note warning";
  return element("li", { class: look }, ...withCode(explanation));
}

/**
 * Its explanation is in the present tense, so it is only a tooltip: the fault may be over.
 * @param {Fault} fault
 */
function faultItem({ cause, count, first, last, explanation }) {
  const [began, ended] = [first, last].map((time) => moment(Date.parse(time)));
  const times = began === ended ? ended : `${began} to ${ended}`;
  return element(
    "li",
    { title: explanation.replaceAll("`", "") },
    element("strong", {}, causeLabel(cause)),
    element("small", {}, dotted(counted(count, "time"), times)),
  );
}

/**
 * @param {Diagnosis} diagnosis
 * @returns {Fact[]}
 */
const trackerFacts = ({ protocol, address, last_message }) => [
  ["Protocol", protocol && (PROTOCOLS[protocol] ?? protocol)],
  ["Address", address],
  [
    "Last message",
    last_message ? (MESSAGES[last_message] ?? last_message) : "None since the server started",
  ],
];

/**
 * Shows what is wrong with a tracker now, and how its messages have fared.
 * @param {Diagnosis | null} diagnosis
 * @param {Problem[]} problems
 */
export function renderDiagnosis(diagnosis, problems) {
  const faults = diagnosis?.faults ?? [];
  setChildren(byId("vehicle-problems"), problems.map(problemItem));
  // Nothing more is known of an id that was turned away.
  byId("history-section").hidden = diagnosis?.state === null;
  byId("tracker").hidden = !diagnosis?.state;
  setFacts(byId("tracker-facts"), diagnosis ? trackerFacts(diagnosis) : []);
  byId("tracker-faults-title").hidden = faults.length === 0;
  setChildren(byId("tracker-faults"), faults.map(faultItem));
}
