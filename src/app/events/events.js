// The Events page.
/** @import { Events, Rule } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { ZoneList } from "../places/zone-list.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { edits, get } from "../core/api.js";
import { createDaysPicker } from "../core/days-picker.js";
import { daysInFileName, daysOf, daysQuery, spellDays } from "../core/days.js";
import { byId, setChildren, setText } from "../core/dom.js";
import { downloadButton } from "../core/download-button.js";
import { counted, dotted, sentences } from "../core/format.js";
import { startNameSelect } from "../core/name-select.js";
import { Refresher } from "../core/refresher.js";
import { Signal } from "../core/signal.js";
import { timeZone } from "../core/time.js";
import { startVehicleSelect } from "../fleet/vehicle-select.js";
import { explainEmpty } from "./empty.js";
import { startKindSelect } from "./kind-select.js";
import { EventsTable } from "./table.js";

const FORMATS = { xlsx: "XLSX", csv: "CSV" };
/** A limit also spares the server the earlier days of a long period. */
const MOST_ROWS = 500;
const INCOMPLETE =
  "This list is incomplete: more fixes may be on their way, or stored history is damaged. It will be brought up to date here.";
const CUT = `Only the latest ${MOST_ROWS} are listed. The downloads have the earlier ones too; or narrow the search.`;

function current() {
  const { params } = address.value;
  const days = daysOf(params);
  // A vehicle's events are all of them, whichever group it was picked from.
  const group = params.vehicle ? undefined : params.group;
  const { kind, rule, zone, vehicle: device } = params;
  return { days, query: { ...daysQuery(days), kind, rule, zone, device, group } };
}

/**
 * @param {Events | null} answer
 * @param {string} note
 */
function renderSummary(answer, note) {
  const listed = answer?.events.length ?? 0;
  const tally = listed > 0 && `${answer?.has_more ? "over " : ""}${counted(listed, "event")}`;
  setText(byId("events-period"), dotted(spellDays(current().days), timeZone(), tally));
  setText(byId("events-note"), note);
  byId("events-note").classList.toggle("warning", answer?.complete === false);
  byId("events-empty").hidden = listed > 0 || !answer?.complete;
}

function offerDownloads() {
  for (const [format, label] of Object.entries(FORMATS)) {
    const describeFile = () => {
      const { days, query } = current();
      const name = ["events", query.device || query.group, daysInFileName(days)];
      const fileName = `${name.filter(Boolean).join("-")}.${format}`;
      return { path: "events", query: { ...query, format }, fileName };
    };
    byId("events-downloads").append(
      downloadButton(label, describeFile, byId("events-download-note")),
    );
  }
}

/**
 * @param {Fleet} fleet
 * @param {ZoneList} zones
 * @param {Signal<string[]>} ruleNames
 */
function startToolbar(fleet, zones, ruleNames) {
  const zoneNames = new Signal(/** @type {string[]} */ ([]));
  zones.all.watch(() => zoneNames.set(zones.inNameOrder.map(({ name }) => name)));
  const groups = byId("events-group", HTMLSelectElement);
  byId("events-toolbar").prepend(...createDaysPicker("Events"));
  startKindSelect(byId("events-kind", HTMLSelectElement));
  startNameSelect(byId("events-rule", HTMLSelectElement), "rule", ruleNames);
  startNameSelect(byId("events-zone", HTMLSelectElement), "zone", zoneNames);
  startNameSelect(groups, "group", fleet.allGroups);
  groups.addEventListener("change", () => amend({ vehicle: null }));
  startVehicleSelect(byId("events-vehicle", HTMLSelectElement), "events", fleet);
  offerDownloads();
}

/**
 * @param {Fleet} fleet
 * @param {ZoneList} zones
 */
export function startEvents(fleet, zones) {
  const ruleNames = new Signal(/** @type {string[]} */ ([]));
  const table = new EventsTable(fleet);
  let shownQuestion = "";

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const { query } = current();
    // First, so that another rule can be picked when the chosen one is refused.
    /** @type {Rule[]} */
    const rules = (await get("rules", {}, signal)).body.rules;
    ruleNames.set(rules.map(({ name }) => name));
    /** @type {Events} */
    const answer = (await get("events", { ...query, limit: String(MOST_ROWS) }, signal)).body;
    setChildren(byId("events-empty"), explainEmpty(query.kind, rules));
    table.show(answer.events);
    renderSummary(answer, sentences(!answer.complete && INCOMPLETE, answer.has_more && CUT));
    return answer.complete;
  }

  /** @param {string} explanation */
  function clear(explanation) {
    table.show([]);
    renderSummary(null, explanation);
  }

  const refresher = new Refresher({
    load,
    warn: (explanation) => setText(byId("events-note"), explanation),
    clear,
    leastRestSeconds: 8,
  });
  watchAddress(
    ({ view }) => view === "events" && current(),
    (question) => {
      if (!question) return refresher.stop();
      // Coming back from a look at an event does not search again, unless something has changed.
      if (JSON.stringify(question) === shownQuestion) {
        table.resume();
        return refresher.resume();
      }
      shownQuestion = JSON.stringify(question);
      clear("Loading…");
      setText(byId("events-download-note"), "");
      return refresher.follow({ ...daysQuery(question.days), vehicle: question.query.device });
    },
  );
  edits.watch(() => address.value.view === "events" && refresher.resume());
  startToolbar(fleet, zones, ruleNames);
}
