// A spreadsheet is previewed as soon as it is chosen, and only what was previewed can be imported.
/** @import { Query } from "../core/api.js" */
/** @import { Preview } from "./import-preview.js" */
/** @import { Section } from "./sections.js" */
import { send } from "../core/api.js";
import { element, setText, withCode } from "../core/dom.js";
import { bytes, count } from "../core/format.js";
import { labelledField, selectField } from "../editing/fields.js";
import { actionButton } from "../editing/record-table.js";
import { Mistake, explainRefusal, hasCode } from "../editing/refusal.js";
import { previewDetails, summarise } from "./import-preview.js";

const LARGEST_FILE_BYTES = 4 * 1024 * 1024;
const DATE_QUESTION = "01/02/2026 means";
const OVERTAKEN =
  "Somebody else has made changes since the preview, so nothing was imported. Check it again.";

/** @type {Record<string, string>} */
const COLUMNS = {
  vehicles:
    "`vehicle`, and any of `group`, `tracker`, `from`, `to` and `retired`. Any other column, such as `plate`, becomes a detail.",
  devices: "`imei` or `id`, and any of `name`, `group` and `model`. Importing approves a tracker.",
  drivers: "`key` and `name`.",
};

/**
 * A copy, because a browser refuses to read a file again once it has been saved anew.
 * @param {File} file
 */
async function contentsOf(file) {
  if (file.size > LARGEST_FILE_BYTES) {
    throw new Mistake(`That file is over ${bytes(LARGEST_FILE_BYTES)}. Split it into parts.`);
  }
  const contents = await file.arrayBuffer().catch(() => {
    throw new Mistake("That file has changed or gone. Choose it again.");
  });
  return new Blob([contents]);
}

class ImportSection {
  #kind = selectField({
    name: "kind",
    label: "It lists",
    choices: [
      ["vehicles", "Vehicles"],
      ["devices", "Trackers"],
      ["drivers", "Drivers"],
    ],
  });
  #dateOrder = selectField({
    name: "date_order",
    label: DATE_QUESTION,
    choices: [
      ["", "It has no such dates"],
      ["dmy", "1 February"],
      ["mdy", "January 2"],
    ],
  });
  #picker = element("input", { type: "file", accept: ".csv,.xlsx,.tsv,.txt" });
  #columns = element("p", { class: "muted" });
  #problem = element("p", { class: "note danger", role: "alert" });
  #summary = element("p", { role: "status" });
  #apply = actionButton("Import", () => this.#import());
  #details = element("div", { class: "stack" });
  /** @type {{body: Blob, query: Query} | null} */
  #previewed = null;
  /** Tells an answer that has been overtaken by a later choice. */
  #turn = 0;

  constructor() {
    const file = labelledField(
      { name: "file", label: "CSV or XLSX file" },
      this.#picker,
      () => null,
    );
    const choices = element(
      "div",
      { class: "import-choices" },
      this.#kind.node,
      this.#dateOrder.node,
    );
    const form = element("div", { class: "card stack" }, choices, this.#columns, file.node);
    const outcome = element("div", { class: "row spread" }, this.#summary, this.#apply);
    this.node = element(
      "div",
      { class: "stack import" },
      form,
      this.#problem,
      outcome,
      this.#details,
    );
    this.#apply.className = "primary";
    form.addEventListener("change", () => this.#preview());
    // Otherwise choosing the same file, once it has been mended, is no change.
    this.#picker.addEventListener("click", () => this.hide());
  }

  show() {
    this.#preview();
  }

  hide() {
    this.#picker.value = "";
    this.#clear();
  }

  #clear() {
    this.#turn++;
    this.#previewed = null;
    this.#apply.hidden = true;
    this.#problem.replaceChildren();
    this.#summary.replaceChildren();
    this.#details.replaceChildren();
  }

  /** @returns {Query} */
  #readChoices() {
    const kind = String(this.#kind.read?.());
    const hasDates = kind === "vehicles";
    this.#dateOrder.node.hidden = !hasDates;
    const help = `Its first row names the columns: ${COLUMNS[kind]} An empty cell changes nothing.`;
    this.#columns.replaceChildren(...withCode(help));
    return { kind, date_order: hasDates ? String(this.#dateOrder.read?.()) : undefined };
  }

  /** @param {unknown} error */
  #complain(error) {
    this.#summary.replaceChildren();
    // The server words this for the command line.
    const text = explainRefusal(error).replace(/with --date-order.*/, `under “${DATE_QUESTION}”.`);
    this.#problem.replaceChildren(...withCode(text));
  }

  async #preview() {
    this.#clear();
    const turn = this.#turn;
    const query = this.#readChoices();
    const file = this.#picker.files?.[0];
    if (!file) return;
    setText(this.#summary, "Reading the file…");
    try {
      const body = await contentsOf(file);
      /** @type {Preview} */
      const preview = await send("POST", "import", { body, query: { ...query, dry_run: "true" } });
      if (turn !== this.#turn) return;
      this.#previewed = { body, query: { ...query, version: preview.version } };
      this.#apply.hidden = preview.added + preview.changed === 0;
      setText(this.#summary, summarise(preview));
      this.#details.replaceChildren(...previewDetails(preview));
    } catch (error) {
      if (turn === this.#turn) this.#complain(error);
    }
  }

  async #import() {
    if (!this.#previewed) return;
    try {
      /** @type {Preview} */
      const { added, changed } = await send("POST", "import", this.#previewed);
      this.hide();
      setText(this.#summary, `Imported: ${count(added)} added, ${count(changed)} changed.`);
      this.#picker.focus();
    } catch (error) {
      if (hasCode(error, "changed")) {
        await this.#preview();
        if (this.#previewed) setText(this.#problem, OVERTAKEN);
      } else {
        this.#complain(error);
      }
    }
  }
}

/** @returns {Section} */
export const importSection = () => new ImportSection();
