// The server works a log book out afresh for each request, so the page asks only when told to.
/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { Book } from "./book.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { explainFailure } from "../core/api.js";
import { createDaysPicker } from "../core/days-picker.js";
import { daysInFileName, daysOf, daysQuery, spellDays } from "../core/days.js";
import { byId, setFacts, setText } from "../core/dom.js";
import { downloadButton } from "../core/download-button.js";
import { count, distance, dotted, duration } from "../core/format.js";
import { moment, secondsSince } from "../core/time.js";
import { startGroupSelect } from "../fleet/group-select.js";
import { loadBook } from "./book.js";
import { LogbookTable } from "./table.js";
import { startVehicleSelect } from "./vehicle-select.js";

const FORMATS = { xlsx: "XLSX", csv: "CSV" };
/** Coming back from a look at a trip should not load the book again. */
const KEEP_SECONDS = 300;
const INCOMPLETE =
  "This log book is incomplete: more fixes may be on their way, or stored history is damaged. Refresh it before relying on it.";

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
  setText(byId("logbook-download-note"), "");
  byId("logbook-note").classList.toggle("warning", book?.complete === false);
  byId("logbook-empty").hidden = book?.rowCount !== 0;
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
  let loading = new AbortController();
  /** @type {{question: string, asOf: number} | null} */
  let shown = null;

  async function load() {
    loading.abort();
    loading = new AbortController();
    const { signal } = loading;
    const question = JSON.stringify(current());
    shown = null;
    table.show(null);
    renderSummary(null, "Loading…");
    try {
      const book = await loadBook(current().query, signal);
      if (signal.aborted) return;
      shown = { question, asOf: book.asOf };
      table.show(book);
      renderSummary(book, book.complete ? "" : INCOMPLETE);
    } catch (error) {
      if (!signal.aborted) renderSummary(null, `${explainFailure(error)} Refresh to try again.`);
    }
  }

  function update() {
    const isKept =
      shown?.question === JSON.stringify(current()) && secondsSince(shown.asOf) < KEEP_SECONDS;
    if (address.value.view !== "logbook") loading.abort();
    else if (isKept) table.resume();
    else load();
  }
  watchAddress(({ view }) => view === "logbook" && current(), update);

  const groups = byId("logbook-group", HTMLSelectElement);
  byId("logbook-toolbar").prepend(...createDaysPicker("Log book"));
  byId("logbook-refresh").addEventListener("click", load);
  startGroupSelect(groups, fleet.allGroups);
  groups.addEventListener("change", () => amend({ vehicle: null }));
  startVehicleSelect(fleet);
  offerDownloads();
}
