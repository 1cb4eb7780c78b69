/** @import { ZoneList } from "./zone-list.js" */
import { address, watchAddress } from "../core/address.js";
import { byId, element, icon, setChildren } from "../core/dom.js";
import { counted } from "../core/format.js";
import { search } from "../fleet/search.js";
import { goToZone } from "./picking.js";

/** The vehicles below need their room. */
const MOST_SHOWN = 3;

/** @param {string} name */
const zoneButton = (name) =>
  element("button", { class: "quiet", value: name }, icon("pin"), element("bdi", {}, name));

/**
 * Offers the zones that the search box finds, above the vehicles that it finds.
 * @param {ZoneList} zones
 */
export function startZoneSearch(zones) {
  const box = byId("found-zones");

  function render() {
    const text = address.value.params.q?.trim();
    const found = text ? search(zones.inNameOrder, text) : [];
    const buttons = found.slice(0, MOST_SHOWN).map(({ name }) => zoneButton(name));
    const others = found.length - buttons.length;
    const more = others > 0 ? [element("small", {}, `and ${counted(others, "other zone")}`)] : [];
    setChildren(box, [...buttons, ...more]);
    box.hidden = found.length === 0;
  }

  zones.all.watch(render);
  watchAddress(({ params }) => params.q, render);
  box.addEventListener("click", ({ target }) => {
    const button = target instanceof Element && target.closest("button");
    if (button) goToZone(button.value);
  });
}
