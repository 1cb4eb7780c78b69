/** @import { Fleet, Vehicle } from "./fleet.js" */
import { seesWholeDepot } from "../core/account.js";
import { address, watchAddress } from "../core/address.js";
import { byId, element, oncePerFrame, setChildren, setText } from "../core/dom.js";
import { ago, count, counted, dotted, speed } from "../core/format.js";
import { secondsSince } from "../core/time.js";
import { startFilters } from "./filters.js";
import { openVehicle } from "./picking.js";
import { STATES, stateIcon } from "./states.js";

/** As in fleet.css. */
const ROW_HEIGHT = 56;
const SPARE_ROWS = 4;

/**
 * No seconds: a list of ticking figures is tiring to sit beside.
 * @param {number} time
 */
const roughlyAgo = (time) => (secondsSince(time) < 60 ? "just now" : ago(secondsSince(time)));

/** @param {Vehicle} vehicle */
function describeAge({ fixTime, lastSeen, lacksTracker }) {
  if (lacksTracker) return "No tracker";
  const fix = fixTime === undefined ? null : roughlyAgo(fixTime);
  const contact = lastSeen === undefined ? null : roughlyAgo(lastSeen);
  if (!fix && !contact) return "Never heard from";
  return dotted(fix ? `Fix ${fix}` : "No fix", contact && contact !== fix && `contact ${contact}`);
}

/** @param {Vehicle} vehicle */
function rowContent(vehicle) {
  const { state, speedKmh, label, group } = vehicle;
  const kmh = state === "moving" ? speedKmh : undefined;
  return [
    stateIcon(state),
    element("bdi", { class: "name", title: label }, label),
    element("span", { class: "state" }, kmh == null ? STATES[state].label : speed(kmh)),
    element(
      "span",
      { class: "details" },
      element("span", {}, describeAge(vehicle)),
      element("bdi", {}, group),
    ),
  ];
}

/** @param {Fleet} fleet */
function emptyMessage(fleet) {
  if (fleet.vehicles.size > 0) return ["No vehicle matches", "Try another name, group or state."];
  if (!fleet.registerLoaded) return ["", "Loading the fleet…"];
  if (!seesWholeDepot()) return ["No vehicles yet", "None is in your groups."];
  return ["No vehicles yet", "Here is how to connect the first."];
}

/**
 * The list of vehicles. Only the rows in sight exist, so its cost does not grow with the fleet.
 * @param {Fleet} fleet
 */
export function startFleetList(fleet) {
  const list = byId("fleet-list");
  const rows = byId("fleet-rows");
  /** The row that the keyboard is on. */
  let active = 0;

  function render() {
    const { matches } = fleet.filtered;
    const total = counted(fleet.vehicles.size, "vehicle");
    const all = matches.length === fleet.vehicles.size;
    setText(byId("fleet-count"), all ? total : `${count(matches.length)} of ${total}`);

    const [headline, advice] = emptyMessage(fleet);
    setChildren(byId("fleet-empty"), [element("strong", {}, headline), element("p", {}, advice)]);
    byId("fleet-empty").hidden = matches.length > 0;
    list.hidden = matches.length === 0;

    active = Math.max(0, Math.min(active, matches.length - 1));
    rows.style.height = `${matches.length * ROW_HEIGHT}px`;
    const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const inSight = Math.ceil(list.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    const shown = matches.slice(first, first + inSight);
    rows.style.paddingTop = `${first * ROW_HEIGHT}px`;

    // Rows are reused, so that one is not replaced between the press and the release of a click.
    while (rows.children.length > shown.length) rows.lastElementChild?.remove();
    shown.forEach((vehicle, offset) => {
      const index = first + offset;
      const row = rows.children[offset] ?? rows.appendChild(element("div", { role: "option" }));
      row.id = `fleet-row-${index}`;
      row.className = index === active ? "active" : "";
      row.setAttribute("data-vehicle", vehicle.subject);
      row.ariaSelected = String(vehicle === fleet.find(address.value.params.vehicle));
      row.ariaPosInSet = String(index + 1);
      row.ariaSetSize = String(matches.length);
      setChildren(row, rowContent(vehicle));
    });
    list.setAttribute("aria-activedescendant", `fleet-row-${active}`);
  }
  const requestRender = oncePerFrame(render);

  /** @param {number} index */
  function moveTo(index) {
    active = Math.max(0, Math.min(index, fleet.filtered.matches.length - 1));
    const top = active * ROW_HEIGHT;
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
    render();
  }

  function openActive() {
    const vehicle = fleet.filtered.matches[active];
    if (vehicle) openVehicle(vehicle.subject);
  }

  list.addEventListener("click", ({ target }) => {
    const row = target instanceof Element && target.closest("[role=option]");
    if (!row) return;
    active = Number(row.ariaPosInSet) - 1;
    openVehicle(row.getAttribute("data-vehicle") ?? "");
  });
  list.addEventListener("keydown", (event) => {
    const page = Math.floor(list.clientHeight / ROW_HEIGHT);
    /** @type {Record<string, number>} */
    const steps = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -Infinity,
      End: Infinity,
    };
    if (event.key in steps) moveTo(active + steps[event.key]);
    else if (event.key === "Enter" || event.key === " ") openActive();
    else return;
    event.preventDefault();
  });
  byId("search").addEventListener("keydown", (event) => {
    if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    moveTo(0);
    if (event.key === "Enter") openActive();
    else list.focus();
  });

  startFilters(fleet);
  watchAddress(
    ({ params }) => [params.q, params.group, params.state],
    () => (active = list.scrollTop = 0),
  );
  watchAddress(({ params }) => params.vehicle, requestRender);
  fleet.revision.watch(requestRender);
  list.addEventListener("scroll", requestRender);
  new ResizeObserver(requestRender).observe(list);
  setInterval(requestRender, 5000);
}
