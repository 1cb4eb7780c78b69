// Which tracker a vehicle has, and from when. Times are typed in the depot's zone.
/** @import { VehicleRecord } from "../core/types.js" */
/** @import { Field, Values } from "../editing/fields.js" */
/** @import { Catalogue } from "../fleet/catalogue.js" */
import { element } from "../core/dom.js";
import { dotted, quoted } from "../core/format.js";
import { MOST_CHOICES } from "../core/name-select.js";
import { DATE_LIMITS, fromWallTime, now, timeZone, toInstant } from "../core/time.js";
import { selectField, textField } from "../editing/fields.js";
import { Mistake } from "../editing/refusal.js";
import { loadList, spellInstant } from "./records.js";

const TIME_LIMITS = { min: `${DATE_LIMITS.min}T00:00`, max: `${DATE_LIMITS.max}T23:59` };

/** @typedef {(values: Values) => boolean} Condition */

/**
 * @param {string} typed
 * @param {Catalogue} catalogue
 */
const trackerCalled = (typed, { trackers }) =>
  trackers.get(typed) ?? [...trackers.values()].find(({ name }) => name === typed);

/**
 * A vehicle's version says nothing of the vehicle that a tracker would be taken from.
 * @param {string | undefined} typed
 * @param {Catalogue} catalogue As the form has shown it.
 */
export async function checkTrackerIsWhereShown(typed, catalogue) {
  const shown = typed && trackerCalled(typed, catalogue);
  if (!shown) return;
  const carrier = (await loadList("vehicles")).find(({ tracker }) => tracker === shown.device);
  if (carrier && carrier.name !== shown.vehicle) {
    const news = `That tracker has just been put in ${quoted(carrier.name)}.`;
    throw new Mistake(`${news} To take it from there, open this form again.`);
  }
}

/**
 * Reads as an id or a name. Those in no vehicle are suggested first.
 * @param {Catalogue} catalogue
 * @param {{required: boolean, shownIf?: Condition}} options
 * @returns {Field}
 */
export function trackerField(catalogue, { required, shownIf }) {
  const approved = [...catalogue.trackers.values()].filter(({ state }) => state !== "held");
  approved.sort((a, b) => Number(Boolean(a.vehicle)) - Number(Boolean(b.vehicle)));
  const field = textField({
    name: "tracker",
    label: "Tracker",
    hint: `${required ? "" : "Optional. "}Pick one, or type its id or name.`,
    required,
    shownIf,
    suggestions: approved.slice(0, MOST_CHOICES).map(({ device, name, vehicle }) => ({
      value: device,
      label: dotted(name, vehicle && `in ${vehicle}`),
    })),
  });

  const warning = element("p", { class: "note warning", role: "status" });
  field.node.append(warning);
  field.node.addEventListener("input", () => {
    const tracker = trackerCalled(String(field.read?.()), catalogue);
    const taken =
      tracker?.vehicle && `It is in ${quoted(tracker.vehicle)} now, and would leave it.`;
    warning.textContent = taken ?? "";
  });
  return field;
}

/**
 * @param {string} beginning What it means to go back to the beginning.
 * @param {string} name Of the choice, which the time's own name begins with.
 * @param {Condition} shownIf
 */
function startFields(beginning, name, shownIf) {
  return [
    selectField({
      name,
      label: "From",
      shownIf,
      choices: [
        ["now", "Now"],
        ["time", "Another time…"],
        ["beginning", beginning],
      ],
    }),
    textField({
      name: `${name}Time`,
      label: "Date and time",
      type: "datetime-local",
      hint: `At the depot (${timeZone()}).`,
      required: true,
      attributes: TIME_LIMITS,
      shownIf: (values) => shownIf(values) && values[name] === "time",
    }),
  ];
}

/** @param {Condition} shownIf */
export function assignmentFields(shownIf) {
  return [
    ...startFields("The beginning: all that it has ever sent", "start", shownIf),
    textField({
      name: "endTime",
      label: "Until",
      type: "datetime-local",
      hint: "Leave it empty if the tracker is staying.",
      attributes: TIME_LIMITS,
      shownIf: (values) => shownIf(values) && values.start !== "now",
    }),
  ];
}

/** @param {Condition} shownIf */
export const unassignmentFields = (shownIf) =>
  startFields("The beginning: it never had a tracker", "stop", shownIf);

/**
 * @param {Values} values
 * @returns {{tracker: string, from?: string, to?: string} | undefined}
 */
export function assignmentIn({ tracker, start, startTime, endTime }) {
  if (!tracker) return undefined;
  if (startTime && endTime && endTime <= startTime) {
    throw new Mistake("“Until” must be later than “From”.");
  }
  const from = start === "time" ? fromWallTime(startTime) : now();
  return {
    tracker,
    from: start === "beginning" ? undefined : toInstant(from),
    to: endTime ? toInstant(fromWallTime(endTime, "last")) : undefined,
  };
}

/**
 * @param {Values} values
 * @returns {string | undefined}
 */
export function unassignmentIn({ stop, stopTime }) {
  if (stop === "time") return toInstant(fromWallTime(stopTime));
  return stop === "now" ? toInstant(now()) : stop;
}

/**
 * The trackers that a vehicle has had, the latest first.
 * @param {VehicleRecord} vehicle
 * @param {Catalogue} catalogue
 * @returns {Field}
 */
export function assignmentHistory({ assignments }, catalogue) {
  const items = assignments.toReversed().map(({ tracker, from, to }) => {
    const start = from ? spellInstant(from) : "the beginning";
    const period = to ? `From ${start} until ${spellInstant(to)}` : `Since ${start}`;
    const label = dotted(catalogue.trackers.get(tracker)?.name, tracker);
    return element("li", {}, element("bdi", {}, label), element("small", {}, period));
  });
  return { node: element("ul", { class: "assignments", "aria-label": "Its trackers" }, ...items) };
}
