// A modal form. What was typed stays until it is saved or given up, and an edit that somebody else
// made meanwhile is never written over.
/** @import { Field, Values } from "./fields.js" */
import { ApiError } from "../core/api.js";
import { element, withCode } from "../core/dom.js";
import { openDialog, whenClosed } from "./dialog.js";
import { explainRefusal, hasCode } from "./refusal.js";

const CHANGED =
  "Somebody else changed this while you had it open, so your changes were not saved. Load their version, and then make yours again.";
const LOADED = "This is their version. Make your changes again, and save.";
const GONE = "Somebody else has removed or renamed this, so your changes were not saved.";

/**
 * @template Thing, Saved
 * @typedef {object} Form
 * @property {string} title
 * @property {Thing} [record] What is being edited, with its `version`.
 * @property {(record: Thing) => (Field | false)[]} fields
 * @property {(values: Values, record: Thing) => Promise<Saved>} save May throw a `Mistake`.
 * @property {() => Promise<Thing | undefined>} [reload] The record as it is now, if it is there.
 * @property {string} [submit] The button's label.
 * @property {boolean} [isDestructive] The button is red, and Enter does not press it unasked.
 */

/** The fields of a form, each shown or hidden as the others' values say. */
class FieldList {
  node = element("div", { class: "form-fields" });
  /** @type {{field: Field, wrapper: HTMLFieldSetElement}[]} */
  #entries = [];

  constructor() {
    this.node.addEventListener("input", () => this.#showThoseThatApply());
  }

  /** @param {(Field | false)[]} fields */
  set(fields) {
    this.#entries = fields
      .filter((field) => field !== false)
      .map((field) => ({ field, wrapper: element("fieldset", { role: "none" }, field.node) }));
    this.node.replaceChildren(...this.#entries.map(({ wrapper }) => wrapper));
    this.#showThoseThatApply();
  }

  /**
   * @param {"all" | "shown"} which
   * @returns {Values}
   */
  read(which) {
    const entries = this.#entries.filter(({ wrapper }) => which === "all" || !wrapper.hidden);
    return Object.fromEntries(
      entries.flatMap(({ field }) => (field.name ? [[field.name, field.read?.()]] : [])),
    );
  }

  focus() {
    const first = this.node.querySelector(":is(input:not([readonly], [hidden]), select):enabled");
    if (first instanceof HTMLElement) first.focus();
  }

  #showThoseThatApply() {
    const values = this.read("all");
    for (const { field, wrapper } of this.#entries) {
      wrapper.hidden = field.shownIf?.(values) === false;
      // The browser does not check what is disabled.
      wrapper.disabled = wrapper.hidden;
    }
  }
}

/**
 * @template Thing, Saved
 * @param {Form<Thing, Saved>} form
 * @returns {Promise<Saved | undefined>} Once it has closed. Undefined if nothing was saved.
 */
export async function openForm(form) {
  const { title, submit = "Save", isDestructive, reload } = form;
  let record = /** @type {Thing} */ (form.record);
  /** @type {Promise<Saved | undefined>} */
  let saving = Promise.resolve(undefined);

  const fields = new FieldList();
  const problem = element("p", { class: "note danger", role: "alert" });
  const loadTheirs = element("button", { type: "button", hidden: "" }, "Load their version");
  const cancel = element("button", { type: "button" }, "Cancel");
  const confirm = element("button", { class: isDestructive ? "destructive" : "primary" }, submit);
  const footer = element("footer", {}, problem, loadTheirs, cancel, confirm);
  const node = element("form", {}, fields.node, footer);
  fields.set(form.fields(record));
  const dialog = openDialog(title, node);
  if (isDestructive) cancel.focus();
  else fields.focus();

  /**
   * @param {string} text
   * @param {"danger" | "warning"} tone
   */
  function say(text, tone = "danger") {
    problem.className = `note ${tone}`;
    problem.replaceChildren(...withCode(text));
  }

  /** @param {unknown} error */
  async function explain(error) {
    if (reload && hasCode(error, "changed")) {
      loadTheirs.hidden = false;
      return CHANGED;
    }
    // A 404 may also be about something that the form only names.
    const mayBeGone = reload && error instanceof ApiError && error.status === 404;
    const isGone = mayBeGone && (await reload().catch(() => record)) === undefined;
    return isGone ? GONE : explainRefusal(error);
  }

  async function save() {
    // Not `disabled`, which would drop the keyboard's focus.
    confirm.ariaDisabled = "true";
    say("");
    try {
      const saved = await form.save(fields.read("shown"), record);
      dialog.close();
      return saved;
    } catch (error) {
      say(await explain(error));
      return undefined;
    } finally {
      confirm.ariaDisabled = null;
    }
  }

  async function showTheirs() {
    const theirs = await reload?.();
    if (theirs === undefined) return say(GONE);
    record = theirs;
    fields.set(form.fields(record));
    fields.focus();
    loadTheirs.hidden = true;
    return say(LOADED, "warning");
  }

  node.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!confirm.ariaDisabled) saving = save();
  });
  loadTheirs.addEventListener("click", () =>
    showTheirs().catch((error) => say(explainRefusal(error))),
  );
  // Once the request has left, it is too late to cancel.
  dialog.addEventListener("cancel", (event) => confirm.ariaDisabled && event.preventDefault());
  cancel.addEventListener("click", () => confirm.ariaDisabled || dialog.close());

  await whenClosed(dialog);
  return saving;
}
