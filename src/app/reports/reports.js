/** @import { Answer } from "../core/api.js" */
/** @import { Report, ReportRow } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
import { address, watchAddress } from "../core/address.js";
import { explainStale, get } from "../core/api.js";
import { createDaysPicker } from "../core/days-picker.js";
import { daysInFileName, daysOf, daysOnMap, daysQuery, spellDays } from "../core/days.js";
import { byId, setFacts, setText } from "../core/dom.js";
import { downloadButton } from "../core/download-button.js";
import { count, counted, distance, dotted, duration, sentences } from "../core/format.js";
import { startNameSelect } from "../core/name-select.js";
import { Refresher } from "../core/refresher.js";
import { moment } from "../core/time.js";
import { sumByVehicle } from "./by-vehicle.js";
import { ReportTable, sortQuery } from "./table.js";

const UNFINISHED =
  "The server ran out of time for this report, so its figures are only those worked out so far. They will be filled in here.";
const FILES = [
  { label: "XLSX", format: "xlsx" },
  { label: "CSV", format: "csv" },
  { label: "By day, XLSX", format: "xlsx", by: "day" },
  { label: "By day, CSV", format: "csv", by: "day" },
];

function current() {
  const { params } = address.value;
  return { days: daysOf(params), group: params.group };
}

/** @param {ReportRow[]} rows */
function renderTotals(rows) {
  /** @param {(row: ReportRow) => number} pick */
  const total = (pick) => rows.reduce((sum, row) => sum + pick(row), 0);
  const driven = rows.filter(({ distance_m }) => distance_m > 0).length;
  byId("report-totals").hidden = rows.length === 0;
  const idle = total((row) => row.idle_seconds);
  const gaps = total((row) => row.gap_m);
  const carried = total((row) => row.carried_m);
  const uncounted = [
    gaps > 0 && `${distance(gaps)} across gaps`,
    carried > 0 && `${distance(carried)} carried`,
  ]
    .filter(Boolean)
    .join(" and ");
  setFacts(byId("report-totals"), [
    [
      "Distance",
      distance(total((row) => row.distance_m)),
      uncounted && `not counting ${uncounted}`,
    ],
    [
      "Driving",
      duration(total((row) => row.driving_seconds)),
      idle ? `${duration(idle)} idle` : "",
    ],
    ["Trips", count(total((row) => row.trips))],
    ["Vehicles driven", `${count(driven)} of ${count(rows.length)}`],
  ]);
}

/**
 * @param {Answer<Report>} answer
 * @param {ReportRow[]} vehicles
 */
function noteOn({ body, complete, staleSeconds }, vehicles) {
  if (body.simplified) return UNFINISHED;
  const incomplete = vehicles.filter((vehicle) => !vehicle.complete).length;
  const whose = incomplete > 0 ? ` for ${counted(incomplete, "vehicle")}` : "";
  return sentences(
    explainStale(staleSeconds),
    !complete && `History may still be on its way${whose}.`,
  );
}

function offerDownloads() {
  for (const { label, format, by } of FILES) {
    const describeFile = () => {
      const { days, group } = current();
      const name = ["fleet", group, by && "by-day", daysInFileName(days)];
      return {
        path: "reports/fleet",
        query: { ...daysQuery(days), group, format, by, sort: sortQuery() },
        fileName: `${name.filter(Boolean).join("-")}.${format}`,
      };
    };
    byId("report-downloads").append(
      downloadButton(label, describeFile, byId("report-download-note")),
    );
  }
}

/** @param {Fleet} fleet */
export function startReports(fleet) {
  const table = new ReportTable();
  const note = byId("report-note");

  /** @param {AbortSignal} signal */
  async function load(signal) {
    const { days, group } = current();
    /** @type {Answer<Report>} */
    const answer = await get("reports/fleet", { ...daysQuery(days), group }, signal);
    const { devices, as_of, time_zone } = answer.body;
    const vehicles = sumByVehicle(devices);
    const hasFigures = vehicles.some(({ fixes, gap_m }) => fixes > 0 || gap_m > 0);
    const rows = hasFigures ? vehicles : [];
    const isSettled = answer.complete && answer.staleSeconds === null;
    const asOf = `as of ${moment(Date.parse(as_of))}`;
    setText(byId("report-period"), dotted(spellDays(days), time_zone, asOf));
    setText(note, noteOn(answer, vehicles));
    renderTotals(rows);
    table.show(rows, daysOnMap(days));
    // Only a whole answer can say that there is nothing.
    byId("report-empty").hidden = hasFigures || !isSettled;
    return isSettled;
  }

  /** @param {string} explanation */
  function clear(explanation) {
    setText(byId("report-period"), spellDays(current().days));
    setText(note, explanation);
    renderTotals([]);
    table.show([], {});
    byId("report-empty").hidden = true;
  }

  const refresher = new Refresher({
    load,
    warn: (explanation) => setText(note, explanation),
    clear,
    leastRestSeconds: 8,
  });
  watchAddress(
    ({ view }) => view === "reports" && current(),
    (question) => {
      if (!question) return refresher.stop();
      clear("Loading…");
      setText(byId("report-download-note"), "");
      return refresher.follow(daysQuery(question.days));
    },
  );

  byId("report-toolbar").prepend(...createDaysPicker("Report"));
  startNameSelect(byId("report-group", HTMLSelectElement), "group", fleet.allGroups);
  offerDownloads();
}
