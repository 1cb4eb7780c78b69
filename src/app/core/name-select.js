/** @import { Signal } from "./signal.js" */
import { address, amend, watchAddress } from "./address.js";
import { element, setChildren, setValue } from "./dom.js";
import { count } from "./format.js";

/** A longer drop-down is slow to build and no use to read. */
export const MOST_CHOICES = 2000;

/**
 * Ties a drop-down to some names and to a parameter of the address. With no names, it is hidden.
 * @param {HTMLSelectElement} select
 * @param {"group" | "rule" | "zone"} parameter
 * @param {Signal<string[]>} known
 */
export function startNameSelect(select, parameter, known) {
  function render() {
    const chosen = address.value.params[parameter];
    const names = known.value.slice(0, MOST_CHOICES);
    if (chosen && !names.includes(chosen)) names.push(chosen);
    const options = names.map((name) => element("option", { value: name }, name));
    if (known.value.length > MOST_CHOICES) {
      const note = `Only the first ${count(MOST_CHOICES)} are listed`;
      options.push(element("option", { disabled: "" }, note));
    }
    setChildren(select, [element("option", { value: "" }, `All ${parameter}s`), ...options]);
    setValue(select, chosen ?? "");
    select.hidden = names.length === 0;
  }
  known.watch(render);
  watchAddress(({ params }) => params[parameter], render);
  select.addEventListener("change", () => amend({ [parameter]: select.value }));
}
