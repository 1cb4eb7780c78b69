// The period and the radius of "Who was here?", and the downloads of its answer.
/** @import { Question } from "./question.js" */
import { go, watchAddress } from "../core/address.js";
import { byId, element, setChildren, setText, setValue } from "../core/dom.js";
import { downloadButton } from "../core/download-button.js";
import { length } from "../core/format.js";
import { dateOf, fromWallTime, toInstant, toWallMinute } from "../core/time.js";
import { units } from "../core/units.js";
import { currentQuestion, queryOf } from "./question.js";

const FORMATS = { xlsx: "XLSX", csv: "CSV" };
const RADII_M = [25, 50, 100, 250, 500, 1000, 2500, 5000];
const RADII_FT = [75, 150, 300, 750, 1500, 3000, 7500, 15_000];

/** @param {number} chosenM */
function renderRadii(chosenM) {
  const select = byId("visits-radius", HTMLSelectElement);
  const usual = units.isMetric
    ? RADII_M
    : RADII_FT.map((feet) => Number((feet * units.metresPerLength).toFixed(2)));
  const radii = [...new Set([...usual, chosenM])].sort((a, b) => a - b);
  setChildren(
    select,
    radii.map((metres) => element("option", { value: metres }, length(metres))),
  );
  setValue(select, String(chosenM));
}

/** @param {Question | null} question */
function render(question) {
  byId("visits-form").hidden = !question?.period;
  byId("visits-downloads").hidden = !question?.period;
  setText(byId("visits-download-note"), "");
  if (!question?.period) return;
  const until = byId("visits-until", HTMLInputElement);
  setValue(byId("visits-since", HTMLInputElement), toWallMinute(Date.parse(question.period.from)));
  setValue(until, toWallMinute(Date.parse(question.period.to)));
  until.setCustomValidity("");
  byId("visits-radius").hidden = !question.point;
  byId("visits-radius-label").hidden = !question.point;
  renderRadii(question.radiusM);
}

/** @param {string} format */
function describeFile(format) {
  const question = currentQuestion();
  const query = question ? queryOf(question) : {};
  const day = query.from && dateOf(Date.parse(query.from));
  const fileName = `visits-${query.zone ?? query.near}-${day}.${format}`;
  return { path: "visits", query: { ...query, format }, fileName };
}

export function startVisitsForm() {
  const form = byId("visits-form", HTMLFormElement);
  const since = byId("visits-since", HTMLInputElement);
  const until = byId("visits-until", HTMLInputElement);
  const radius = byId("visits-radius", HTMLSelectElement);
  /** In the repeated hour, the period takes in both times. */
  const typed = () => ({
    start: fromWallTime(since.value, "first"),
    end: fromWallTime(until.value, "last"),
  });

  watchAddress(currentQuestion, render);
  form.addEventListener("input", () => {
    until.setCustomValidity("");
    if (!since.validity.valid || !until.validity.valid) return;
    const { start, end } = typed();
    if (end <= start) until.setCustomValidity("The end must come after the start.");
  });
  radius.addEventListener("change", () => form.requestSubmit());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const { start, end } = typed();
    go({
      since: toInstant(start),
      until: toInstant(end),
      radius: radius.hidden ? null : radius.value,
    });
  });
  for (const [format, label] of Object.entries(FORMATS)) {
    byId("visits-downloads").append(
      downloadButton(label, () => describeFile(format), byId("visits-download-note")),
    );
  }
}
