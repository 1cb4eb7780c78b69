/** @import { View } from "../core/address.js" */
/** @import { Catalogue } from "./catalogue.js" */
/** @import { Fleet } from "./fleet.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { element, setChildren, setValue } from "../core/dom.js";
import { compareNames } from "../core/format.js";
import { MOST_CHOICES } from "../core/name-select.js";
import { hasRetired } from "./catalogue.js";

/**
 * Every vehicle, retired or not, and every tracker that is its own vehicle.
 * @param {Catalogue} catalogue
 * @param {Fleet} fleet
 */
function choicesOf({ vehicles, trackers }, fleet) {
  const ofVehicles = [...vehicles.values()].map((record) => ({
    subject: record.name,
    label: hasRetired(record) ? `${record.name} (retired)` : record.name,
    group: record.group ?? fleet.find(record.name)?.group,
  }));
  const ofTrackers = [...trackers.values()]
    .filter(({ vehicle, retired, state }) => !vehicle && !retired && state !== "held")
    .map(({ device, name, group }) => ({
      subject: device,
      label: name ? `${name} (${device})` : device,
      group,
    }));
  return [...ofVehicles, ...ofTrackers];
}

/**
 * Ties a drop-down to the chosen group's vehicles and to `vehicle` in the address.
 * @param {HTMLSelectElement} select
 * @param {View} shownIn
 * @param {Fleet} fleet
 */
export function startVehicleSelect(select, shownIn, fleet) {
  function render() {
    if (address.value.view !== shownIn) return;
    const { vehicle: chosen = "", group } = address.value.params;
    const choices = choicesOf(fleet.catalogue.value, fleet)
      .filter((choice) => !group || choice.group === group)
      .sort((a, b) => compareNames(a.label, b.label));
    const listed = choices.slice(0, MOST_CHOICES);
    const options = listed.map(({ subject, label }) =>
      element("option", { value: subject }, label),
    );
    if (chosen && !listed.some(({ subject }) => subject === chosen)) {
      options.unshift(element("option", { value: chosen }, chosen));
    }
    if (listed.length < choices.length) {
      options.push(element("option", { disabled: "" }, "Open any other on the map first"));
    }
    setChildren(select, [element("option", { value: "" }, "All vehicles"), ...options]);
    setValue(select, chosen);
  }

  fleet.catalogue.watch(render);
  watchAddress(({ view, params }) => [view, params.vehicle, params.group], render);
  select.addEventListener("change", () => amend({ vehicle: select.value, at: null, time: null }));
}
