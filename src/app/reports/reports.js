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
import { Poller } from "../core/poll.js";
import { moment, today } from "../core/time.js";
import { startGroupSelect } from "../fleet/group-select.js";
import { sumByVehicle } from "./by-vehicle.js";
import { ReportTable } from "./table.js";

const REFRESH_SECONDS = 30;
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
function noteOn({ body, staleSeconds }, vehicles) {
  const incomplete = vehicles.filter(({ complete }) => !complete).length;
  return sentences(
    explainStale(staleSeconds),
    incomplete > 0 && `History may still be on its way for ${counted(incomplete, "vehicle")}.`,
    body.simplified && "These figures come from simplified routes.",
  );
}

function offerDownloads() {
  for (const { label, format, by } of FILES) {
    const describeFile = () => {
      const { days, group } = current();
      return {
        path: "reports/fleet",
        query: { ...daysQuery(days), group, format, by },
        fileName: `fleet-${by ? "by-day-" : ""}${daysInFileName(days)}.${format}`,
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

  const poller = new Poller(
    async (signal) => {
      const { days, group } = current();
      /** @type {Answer<Report>} */
      const answer = await get("reports/fleet", { ...daysQuery(days), group }, signal);
      const { devices, as_of, time_zone } = answer.body;
      const vehicles = sumByVehicle(devices);
      const rows = vehicles.some(({ fixes }) => fixes > 0) ? vehicles : [];
      const asOf = `as of ${moment(Date.parse(as_of))}`;
      setText(byId("report-period"), dotted(spellDays(days), time_zone, asOf));
      setText(note, noteOn(answer, vehicles));
      renderTotals(rows);
      table.show(rows, daysOnMap(days));
      byId("report-empty").hidden = rows.length > 0;
      const settled = answer.staleSeconds === null && devices.every(({ complete }) => complete);
      const running = days.first <= today.value && today.value <= days.last;
      return settled && !running ? null : Math.max(REFRESH_SECONDS, devices.length / 100);
    },
    (explanation) => setText(note, explanation),
  );

  watchAddress(
    ({ view }) => view === "reports" && current(),
    (question) => {
      poller.stop();
      if (!question) return;
      setText(byId("report-period"), spellDays(question.days));
      setText(note, "Loading…");
      setText(byId("report-download-note"), "");
      renderTotals([]);
      table.show([], {});
      byId("report-empty").hidden = true;
      poller.restart();
    },
  );

  byId("report-toolbar").prepend(...createDaysPicker("Report"));
  startGroupSelect(byId("report-group", HTMLSelectElement), fleet.allGroups);
  offerDownloads();
}
