// Each SOS, crash and power cut, on every page until somebody acknowledges it.
/** @import { FleetEvent, Unacknowledged } from "../core/types.js" */
/** @import { Catalogue } from "../fleet/catalogue.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { PositionStream } from "../fleet/stream.js" */
import { mayDispatch } from "../core/account.js";
import { address } from "../core/address.js";
import { edits, get } from "../core/api.js";
import { byId, element, icon, setChildren, setText } from "../core/dom.js";
import { count, dotted } from "../core/format.js";
import { Poller } from "../core/poll.js";
import { moment, today } from "../core/time.js";
import { SETTLING_MS, acknowledgeButton, handleAcknowledging } from "./acknowledge.js";
import { linkToEvent } from "./link.js";
import { marksOf, placeOf } from "./wording.js";

const ASK_EVERY_SECONDS = 2;

/**
 * @param {FleetEvent} event
 * @param {Catalogue} catalogue
 */
function eventItem(event, catalogue) {
  const when = dotted(moment(Date.parse(event.time)), ...marksOf(event));
  const what = element(
    "p",
    {},
    element("strong", {}, `${event.summary}: `, element("bdi", {}, event.vehicle)),
    ` · ${when} · `,
    element("bdi", {}, placeOf(event)),
    " · ",
    element("a", { href: linkToEvent(event, catalogue) }, "Show on the map"),
  );
  const action = mayDispatch()
    ? acknowledgeButton([event])
    : element("small", {}, "Stays until a dispatcher acknowledges it");
  return element("li", {}, icon("warning"), what, action);
}

/** @param {Unacknowledged} waiting */
const idsOf = ({ events }) => events.map(({ id }) => id).join();

/** @param {Unacknowledged} waiting */
function heading({ events, count: total }) {
  if (total < 2) return [];
  const isCut = events.length < total;
  const listed = isCut ? `; the latest ${events.length} are listed` : "";
  const label = isCut ? `Acknowledge these ${events.length}` : "Acknowledge all";
  return [
    element("strong", {}, `${count(total)} alerts are not acknowledged${listed}.`),
    ...(mayDispatch() ? [acknowledgeButton(events, label)] : []),
  ];
}

/**
 * @param {Fleet} fleet
 * @param {PositionStream} stream
 */
export function startUrgentBanner(fleet, stream) {
  /** @type {Unacknowledged} */
  let waiting = { events: [], count: 0 };
  let failure = "";
  let shiftedAt = -Infinity;

  function render() {
    const items = waiting.events.map((event) => eventItem(event, fleet.catalogue.value));
    byId("urgent").hidden = waiting.count === 0;
    setChildren(byId("urgent-count"), heading(waiting));
    setChildren(byId("urgent-events"), items);
    const isSettling = performance.now() - shiftedAt < SETTLING_MS;
    for (const button of byId("urgent").querySelectorAll("button")) {
      button.ariaDisabled = isSettling ? "true" : null;
    }

    // A lost connection has a banner of its own.
    const isUnknown = failure !== "" && stream.connection.value !== "lost";
    const warning = `A new SOS, crash or power cut would not be shown just now. ${failure}`;
    byId("urgent-unknown").hidden = !isUnknown;
    setText(byId("urgent-unknown-text"), isUnknown ? warning : "");
  }

  /** @param {AbortSignal} signal */
  async function load(signal) {
    /** @type {Unacknowledged} */
    const latest = (await get("events/unacknowledged", {}, signal)).body;
    if (waiting.count > 0 && idsOf(latest) !== idsOf(waiting)) {
      shiftedAt = performance.now();
      setTimeout(render, SETTLING_MS + 1);
    }
    waiting = latest;
    failure = "";
    render();
    return ASK_EVERY_SECONDS;
  }

  /**
   * What is shown stays, since only an acknowledgement may take it away.
   * @param {string} explanation
   */
  function warn(explanation) {
    failure = explanation;
    render();
  }

  // An alert may be of any time, and a revision stands only for its own period.
  const poller = new Poller(load, warn);
  edits.watch(() => poller.restart());
  handleAcknowledging(byId("urgent"));
  for (const signal of [address, today, fleet.catalogue, stream.connection]) signal.watch(render);
}
