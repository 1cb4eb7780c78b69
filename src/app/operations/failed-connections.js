/** @import { FailedConnection } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
import { get } from "../core/api.js";
import { byId, element, setChildren, withCode } from "../core/dom.js";
import { count, counted, dotted } from "../core/format.js";
import { moment } from "../core/time.js";
import { causeLabel } from "../fleet/causes.js";
import { senderLink } from "./sender.js";

const MOST_ROWS = 20;

/**
 * @param {FailedConnection} failed
 * @param {Fleet} fleet
 */
function connectionItem(failed, fleet) {
  const { device, address, listener, port, first_bytes } = failed;
  const when = dotted(
    moment(Date.parse(failed.time)),
    failed.count > 1 &&
      `${counted(failed.count, "time")} since ${moment(Date.parse(failed.first_time))}`,
  );
  return element(
    "li",
    {},
    element("strong", {}, causeLabel(failed.cause)),
    ...(device === null ? [] : senderLink(device, fleet)),
    element("small", { class: "at-end" }, when),
    element("p", {}, ...withCode(failed.advice)),
    element(
      "p",
      { class: "muted" },
      `From ${address} to ${port === null ? listener : `port ${port} (${listener})`}`,
      first_bytes && " · first bytes ",
      first_bytes && element("samp", {}, first_bytes),
    ),
  );
}

/** @param {number} total */
function noteOn(total) {
  if (total === 0) return "None. A connection that comes to nothing is listed here, with why.";
  if (total <= MOST_ROWS) return "";
  return `Not listed: ${count(total - MOST_ROWS)} more. See \`trackyard connections --failed\`.`;
}

/** The latest connections that came to nothing. */
export class FailedConnections {
  /** @type {FailedConnection[]} */
  #listed = [];
  #fleet;

  /** @param {Fleet} fleet */
  constructor(fleet) {
    this.#fleet = fleet;
    fleet.catalogue.watch(() => this.#render());
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    /** @type {FailedConnection[]} */
    const failed = (await get("connections", {}, signal)).body.failed;
    this.#listed = failed.slice(0, MOST_ROWS);
    this.#render();
    setChildren(byId("failed-connections-note"), withCode(noteOn(failed.length)));
  }

  #render() {
    setChildren(
      byId("failed-connections"),
      this.#listed.map((failed) => connectionItem(failed, this.#fleet)),
    );
  }
}
