/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { Book } from "./book.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { createDaysPicker } from "../core/days-picker.js";
import { daysInFileName, daysOf, daysQuery, spellDays } from "../core/days.js";
import { byId, setFacts, setText } from "../core/dom.js";
import { downloadButton } from "../core/download-button.js";
import { count, distance, dotted, duration } from "../core/format.js";
import { startNameSelect } from "../core/name-select.js";
import { Refresher } from "../core/refresher.js";
import { moment } from "../core/time.js";
import { startVehicleSelect } from "../fleet/vehicle-select.js";
import { loadBook } from "./book.js";
import { LogbookTable } from "./table.js";

const FORMATS = { xlsx: "XLSX", csv: "CSV" };
const INCOMPLETE =
  "This log book is incomplete: more fixes may be on their way, or stored history is damaged. It will be brought up to date here.";

function current() {
  const { params } = address.value;
  const days = daysOf(params);
  // A vehicle's book is all of it, whichever group it was picked from.
  const group = params.vehicle ? undefined : params.group;
  return { days, query: { ...daysQuery(days), vehicle: params.vehicle, group } };
}

/** @param {Book} book */
function renderTotals({ rowCount, trips, distanceM, drivingSeconds, idleSeconds }) {
  const begunEarlier = rowCount - trips;
  setFacts(byId("logbook-totals"), [
    ["Distance", distance(distanceM)],
    ["Driving", duration(drivingSeconds)],
    ["Idle", idleSeconds ? duration(idleSeconds) : "–"],
    ["Trips", count(trips), begunEarlier ? `and ${count(begunEarlier)} that began earlier` : ""],
  ]);
}

/**
 * @param {Book | null} book
 * @param {string} note
 */
function renderSummary(book, note) {
  const asOf = book && `as of ${moment(book.asOf)}`;
  setText(byId("logbook-period"), dotted(spellDays(current().days), book?.timeZone, asOf));
  setText(byId("logbook-note"), note);
  byId("logbook-note").classList.toggle("warning", book?.complete === false);
  byId("logbook-empty").hidden = book?.rowCount !== 0 || !book.complete;
  byId("logbook-totals").hidden = !book?.rowCount;
  if (book) renderTotals(book);
}

function offerDownloads() {
  for (const [format, label] of Object.entries(FORMATS)) {
    const describeFile = () => {
      const { days, query } = current();
      const name = ["logbook", query.vehicle || query.group, daysInFileName(days)];
      const fileName = `${name.filter(Boolean).join("-")}.${format}`;
      return { path: "logbook", query: { ...query, format }, fileName };
    };
    byId("logbook-downloads").append(
      downloadButton(label, describeFile, byId("logbook-download-note")),
    );
  }
}

/** @param {Fleet} fleet */
export function startLogbook(fleet) {
  const table = new LogbookTable();
  let shownQuestion = "";

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const book = await loadBook(current().query, signal);
    table.show(book);
    renderSummary(book, book.complete ? "" : INCOMPLETE);
    return book.complete;
  }

  /** @param {string} explanation */
  function clear(explanation) {
    table.show(null);
    renderSummary(null, explanation);
  }

  const refresher = new Refresher({
    load,
    warn: (explanation) => setText(byId("logbook-note"), explanation),
    clear,
    leastRestSeconds: 8,
  });
  watchAddress(
    ({ view }) => view === "logbook" && current(),
    (question) => {
      if (!question) return refresher.stop();
      // Coming back from a look at a trip does not load the book again, unless it has changed.
      if (JSON.stringify(question) === shownQuestion) {
        table.resume();
        return refresher.resume();
      }
      shownQuestion = JSON.stringify(question);
      clear("Loading…");
      setText(byId("logbook-download-note"), "");
      return refresher.follow({ ...daysQuery(question.days), vehicle: question.query.vehicle });
    },
  );

  const groups = byId("logbook-group", HTMLSelectElement);
  byId("logbook-toolbar").prepend(...createDaysPicker("Log book"));
  startNameSelect(groups, "group", fleet.allGroups);
  groups.addEventListener("change", () => amend({ vehicle: null }));
  startVehicleSelect(byId("logbook-vehicle", HTMLSelectElement), "logbook", fleet);
  offerDownloads();
}
