// The editor's panel, which takes the list's place: the zone's name and group, and the buttons.
/** @import { Field } from "../editing/fields.js" */
/** @import { OutlineControls } from "./outline-controls.js" */
/** @import { SavedZone } from "./records.js" */
import { byId, element, icon, setText, withCode } from "../core/dom.js";
import { textField } from "../editing/fields.js";
import { groupField } from "../editing/group-field.js";
import { button } from "./outline-controls.js";

/**
 * @typedef {{save: () => Promise<void>, cancel: () => void, remove: () => void}} PanelActions
 * @typedef {{label: string, run: () => unknown}} Remedy
 */

const GROUP_HINT = "Optional. It decides which staff can see and edit the zone.";

export class EditorPanel {
  #title = element("h2", { id: "zone-editor-title", tabindex: -1 });
  #fields = element("div", { class: "form-fields" });
  #problem = element("p", { class: "note danger", role: "alert" });
  #remedy = element("div", { class: "zone-remedy" });
  #save = element("button", { class: "primary" }, "Save zone");
  /** @type {{name: Field | null, group: Field} | null} */
  #inputs = null;
  #delete;
  #node;

  /**
   * @param {OutlineControls} outline
   * @param {PanelActions} actions
   */
  constructor(outline, { save, cancel, remove }) {
    const close = button("", cancel);
    close.append(icon("close"));
    close.className = "quiet square";
    close.ariaLabel = "Close the editor";
    close.title = "Cancel (Esc)";
    this.#delete = button("Delete", remove);
    const buttons = element("div", { class: "row at-end" }, button("Cancel", cancel), this.#save);
    const form = element(
      "form",
      {},
      element("div", { class: "zone-form" }, outline.steps, this.#fields, outline.figures),
      element("footer", {}, this.#problem, this.#remedy, this.#delete, buttons),
    );
    this.#node = element(
      "section",
      { id: "zone-editor", class: "zone-editor", "aria-labelledby": this.#title.id, hidden: "" },
      element("header", {}, this.#title, close),
      form,
    );
    byId("place").after(this.#node);

    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (this.isSaving) return;
      // Not `disabled`, which would drop the keyboard's focus.
      this.#save.ariaDisabled = "true";
      await save().finally(() => (this.#save.ariaDisabled = null));
    });
    // There, Enter shows the figure on the map, and saving waits until it has been seen.
    outline.figures.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.target instanceof HTMLInputElement)) return;
      event.preventDefault();
      event.target.dispatchEvent(new Event("change"));
      event.target.reportValidity();
    });
  }

  get isSaving() {
    return this.#save.ariaDisabled === "true";
  }

  /** The name is empty for a saved zone, whose name cannot change. */
  get values() {
    const { name, group } = this.#inputs ?? {};
    return { name: String(name?.read?.() ?? ""), group: String(group?.read?.() ?? "") };
  }

  /**
   * @param {SavedZone | null} saved
   * @param {{name: string, group: string | null} | null} values What the fields begin with.
   */
  open(saved, values = saved) {
    const nameOptions = { name: "name", label: "Name", required: true, value: values?.name };
    const name = saved ? null : textField(nameOptions);
    const group = groupField({ value: values?.group, hint: GROUP_HINT });
    this.#inputs = { name, group };
    this.#fields.replaceChildren(...(name ? [name.node] : []), group.node);
    if (saved) this.#title.replaceChildren("Edit ", element("bdi", {}, saved.name));
    else setText(this.#title, "New zone");
    this.#delete.hidden = !saved;
    this.say("");
    this.#show(true);
    this.#title.focus();
  }

  close() {
    this.#show(false);
  }

  /**
   * @param {string} text
   * @param {{remedy?: Remedy, tone?: "danger" | "warning"}} [options]
   */
  say(text, { remedy, tone = "danger" } = {}) {
    this.#problem.className = `note ${tone}`;
    this.#problem.replaceChildren(...withCode(text));
    this.#remedy.replaceChildren(...(remedy ? [button(remedy.label, remedy.run)] : []));
  }

  /** @param {boolean} isShown */
  #show(isShown) {
    this.#node.hidden = !isShown;
    byId("map-view").classList.toggle("with-zone-editor", isShown);
  }
}
