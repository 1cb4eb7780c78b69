/** @import { Signal } from "../core/signal.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { element, setChildren, setValue } from "../core/dom.js";

/**
 * Ties a drop-down to some groups and to `group` in the address.
 * @param {HTMLSelectElement} select
 * @param {Signal<string[]>} known
 */
export function startGroupSelect(select, known) {
  function render() {
    const chosen = address.value.params.group;
    const groups = [...new Set([...known.value, ...(chosen ? [chosen] : [])])];
    setChildren(select, [
      element("option", { value: "" }, "All groups"),
      ...groups.map((group) => element("option", { value: group }, group)),
    ]);
    setValue(select, chosen ?? "");
    select.hidden = groups.length === 0;
  }
  known.watch(render);
  watchAddress(({ params }) => params.group, render);
  select.addEventListener("change", () => amend({ group: select.value }));
}
