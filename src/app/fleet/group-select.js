/** @import { Fleet } from "./fleet.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { element, setChildren } from "../core/dom.js";

/**
 * Ties a drop-down to the fleet's groups and to `group` in the address.
 * @param {HTMLSelectElement} select
 * @param {Fleet} fleet
 */
export function startGroupSelect(select, fleet) {
  function render() {
    const chosen = address.value.params.group;
    const groups = [...new Set([...fleet.groups.value, ...(chosen ? [chosen] : [])])];
    setChildren(select, [
      element("option", { value: "" }, "All groups"),
      ...groups.map((group) => element("option", { value: group }, group)),
    ]);
    if (select.value !== (chosen ?? "")) select.value = chosen ?? "";
    select.hidden = groups.length === 0;
  }
  fleet.groups.watch(render);
  watchAddress(({ params }) => params.group, render);
  select.addEventListener("change", () => amend({ group: select.value }));
}
