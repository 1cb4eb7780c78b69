/** @import { Address } from "../core/address.js" */
/** @import { Answer } from "../core/api.js" */
/** @import { Report, ReportRow } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { download, explainFailure, explainStale, get } from "../core/api.js";
import { byId, setFacts, setPressed, setText } from "../core/dom.js";
import { count, counted, dotted, duration, distance, sentences } from "../core/format.js";
import { Poller } from "../core/poll.js";
import {
  addDays,
  addMonths,
  fromWallTime,
  isDate,
  moment,
  spellDate,
  today,
} from "../core/time.js";
import { startGroupSelect } from "../fleet/group-select.js";
import { ReportTable } from "./table.js";

/** @typedef {{date?: string, month?: string, group?: string}} ReportQuery */

const REFRESH_SECONDS = 30;

/**
 * @param {Address["params"]} params
 * @returns {ReportQuery}
 */
function queryOf({ date = "", month = "", group }) {
  if (isDate(`${month}-01`)) return { month, group };
  return { date: isDate(date) ? date : today(), group };
}

/** @param {ReportQuery} query */
function spellPeriod({ date, month }) {
  return date
    ? spellDate(date, { dateStyle: "full" })
    : spellDate(`${month}-01`, { month: "long", year: "numeric" });
}

/** @param {ReportQuery} query */
function periodOnMap({ date, month = "" }) {
  if (date) return { day: date, from: null, to: null };
  const [from, to] = [month, addMonths(month, 1)].map((each) =>
    new Date(fromWallTime(`${each}-01T00:00`)).toISOString(),
  );
  return { day: null, from, to };
}

/** @param {ReportRow[]} rows */
function renderTotals(rows) {
  /** @param {(row: ReportRow) => number} pick */
  const total = (pick) => rows.reduce((sum, row) => sum + pick(row), 0);
  const driven = rows.filter(({ trips }) => trips > 0).length;
  byId("report-totals").hidden = rows.length === 0;
  setFacts(byId("report-totals"), [
    ["Distance", distance(total((row) => row.distance_m))],
    ["Driving", duration(total((row) => row.driving_seconds))],
    ["Trips", count(total((row) => row.trips))],
    ["Vehicles driven", `${count(driven)} of ${count(rows.length)}`],
  ]);
}

/** @param {Answer<Report>} answer */
function noteOn({ body, staleSeconds }) {
  const incomplete = body.devices.filter(({ complete }) => !complete).length;
  return sentences(
    explainStale(staleSeconds),
    incomplete > 0 && `History may still be on its way for ${counted(incomplete, "vehicle")}.`,
    body.simplified && "These figures come from simplified routes.",
  );
}

/** @param {Fleet} fleet */
export function startReports(fleet) {
  const table = new ReportTable();
  const note = byId("report-note");
  const input = byId("report-date", HTMLInputElement);
  const current = () => queryOf(address.value.params);

  const poller = new Poller(
    async (signal) => {
      const query = current();
      /** @type {Answer<Report>} */
      const answer = await get("reports/fleet", query, signal);
      const { devices, as_of, time_zone } = answer.body;
      const rows = devices.some(({ fixes }) => fixes > 0) ? devices : [];
      const asOf = `as of ${moment(Date.parse(as_of))}`;
      setText(byId("report-period"), dotted(spellPeriod(query), time_zone, asOf));
      setText(note, noteOn(answer));
      renderTotals(rows);
      table.show(rows, periodOnMap(query));
      byId("report-empty").hidden = rows.length > 0;
      const settled = answer.staleSeconds === null && devices.every(({ complete }) => complete);
      const running = today().startsWith(query.date ?? query.month ?? "");
      return settled && !running ? null : Math.max(REFRESH_SECONDS, devices.length / 100);
    },
    (explanation) => setText(note, explanation),
  );

  watchAddress(
    ({ view, params }) => view === "reports" && queryOf(params),
    (query) => {
      poller.stop();
      if (!query) return;
      setPressed(byId("report-by-day"), Boolean(query.date));
      setPressed(byId("report-by-month"), Boolean(query.month));
      input.setAttribute("type", query.date ? "date" : "month");
      const value = query.date ?? query.month ?? "";
      if (input.value !== value) input.value = value;
      setText(byId("report-period"), spellPeriod(query));
      setText(note, "Loading…");
      renderTotals([]);
      table.show([], {});
      byId("report-empty").hidden = true;
      poller.restart();
    },
  );

  /** @param {number} by */
  function step(by) {
    const { date, month = "" } = current();
    amend(date ? { date: addDays(date, by) } : { month: addMonths(month, by) });
  }
  byId("report-previous").addEventListener("click", () => step(-1));
  byId("report-next").addEventListener("click", () => step(1));
  byId("report-by-month").addEventListener("click", () => {
    const { date, month } = current();
    amend({ month: month ?? date?.slice(0, 7) });
  });
  byId("report-by-day").addEventListener("click", () => {
    const { month } = current();
    const date = address.value.params.date ?? today();
    if (month) amend({ month: null, date: date.startsWith(month) ? date : `${month}-01` });
  });
  input.addEventListener("change", () => {
    if (isDate(input.value)) amend({ date: input.value, month: null });
    else if (isDate(`${input.value}-01`)) amend({ month: input.value });
  });
  startGroupSelect(byId("report-group", HTMLSelectElement), fleet);

  byId("report-download").addEventListener("click", () => {
    const query = current();
    download(
      "reports/fleet",
      { ...query, format: "csv" },
      `fleet-${query.date ?? query.month}.csv`,
    ).catch((error) => setText(note, `The download failed. ${explainFailure(error)}`));
  });
}
