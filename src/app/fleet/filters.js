/** @import { Fleet } from "./fleet.js" */
import { address, amend, watchAddress } from "../core/address.js";
import { byId, element, oncePerFrame, setPressed, setText, setValue } from "../core/dom.js";
import { count } from "../core/format.js";
import { startNameSelect } from "../core/name-select.js";
import { closePlace } from "../places/picking.js";
import { currentQuestion } from "../places/question.js";
import { closeVehicle } from "./picking.js";
import { STATES, STATE_NAMES, stateIcon } from "./states.js";

/**
 * The search box and the filters, which narrow both the list and the map.
 * @param {Fleet} fleet
 */
export function startFilters(fleet) {
  const search = byId("search", HTMLInputElement);
  const clear = byId("clear-filters");
  startNameSelect(byId("fleet-group", HTMLSelectElement), "group", fleet.groups);
  startStateChips(fleet);

  watchAddress(
    ({ params }) => ({ text: params.q, group: params.group, state: params.state }),
    (filter) => {
      setValue(search, filter.text ?? "");
      clear.hidden = !Object.values(filter).some(Boolean);
      fleet.setFilter(filter);
    },
  );
  search.addEventListener("input", () => amend({ q: search.value }));
  clear.addEventListener("click", () => {
    amend({ q: null, group: null, state: null });
    search.focus();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    if (address.value.view !== "map") return;
    event.preventDefault();
    // An open place covers the list, and so does a vehicle on a narrow screen.
    if (currentQuestion()) closePlace();
    if (!search.offsetParent) closeVehicle();
    search.focus();
    search.select();
  });
}

/** @param {Fleet} fleet */
function startStateChips(fleet) {
  const chips = STATE_NAMES.map((state) => {
    const tally = element("span", { class: "tally" });
    const label = element("span", { class: "label" }, STATES[state].label);
    const button = element("button", {}, stateIcon(state), label, tally);
    button.addEventListener("click", () =>
      amend({ state: address.value.params.state === state ? null : state }),
    );
    byId("state-filters").append(button);
    return { state, button, tally };
  });

  fleet.revision.watch(
    oncePerFrame(() => {
      for (const { state, button, tally } of chips) {
        const vehicles = fleet.filtered.countByState[state];
        const chosen = address.value.params.state === state;
        button.hidden = state === "held" && vehicles === 0 && !chosen;
        setPressed(button, chosen);
        setText(tally, count(vehicles));
      }
    }),
  );
}
