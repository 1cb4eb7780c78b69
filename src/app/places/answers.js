/** @import { NamedPosition, Visits } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
/** @import { Question } from "./question.js" */
import { address } from "../core/address.js";
import { get, isRefusal } from "../core/api.js";
import { byId, oncePerFrame, setChildren, setText } from "../core/dom.js";
import { compareNames, counted, sentences } from "../core/format.js";
import { Poller } from "../core/poll.js";
import { Refresher } from "../core/refresher.js";
import { queryOf } from "./question.js";
import { nameOf, positionRow, visitRow } from "./rows.js";

const MOST_ROWS = 200;
const NEAREST = "10";
const POSITIONS_REST_SECONDS = 3;
/** A zone with a whole fleet in it is asked about less often. */
const POSITIONS_A_SECOND = 300;
const INCOMPLETE =
  "This list is incomplete: more fixes may be on their way, or stored history is damaged.";

/**
 * @typedef {object} Listing
 * @property {string} caption
 * @property {string} note
 * @property {() => Element[]} rows Made afresh, since their ages and links change.
 */

/** @type {Listing} */
const NOTHING = { caption: "", note: "", rows: () => [] };

/**
 * @param {NamedPosition[]} positions
 * @param {Question} question
 * @returns {Listing}
 */
function listPositions(positions, { zone }) {
  if (zone) positions.sort((a, b) => compareNames(nameOf(a), nameOf(b)));
  const inside = `${counted(positions.length, "vehicle")} inside, by the newest positions`;
  const nearest = positions.length > 0 ? "In a straight line" : "No vehicle has a position";
  return {
    caption: zone ? inside : nearest,
    note: positions.length > MOST_ROWS ? `Only the first ${MOST_ROWS} are listed.` : "",
    rows: () => positions.slice(0, MOST_ROWS).map(positionRow),
  };
}

/**
 * @param {Visits} answer
 * @param {number} periodStart
 * @param {Fleet} fleet
 * @returns {Listing}
 */
function listVisits({ visits, complete, has_more }, periodStart, fleet) {
  const latest = visits.slice(-MOST_ROWS).reverse();
  const isCut = has_more || latest.length < visits.length;
  const cut = `Only the latest ${latest.length} are listed. The downloads have the others too.`;
  return {
    caption: counted(visits.length, "visit") + (complete ? "" : " so far"),
    note: sentences(!complete && INCOMPLETE, isCut && cut),
    rows: () => latest.map((visit) => visitRow(visit, periodStart, fleet.catalogue.value)),
  };
}

/** Lists who is at a place, or who was, and keeps that up to date. */
export class Answers {
  /** @type {Question | null} */
  #question = null;
  #listing = NOTHING;
  /** Positions are the present, which has no revision. */
  #poller = new Poller(
    (signal) => this.#loadPositions(signal),
    (explanation) => this.#warn(explanation),
  );
  #refresher = new Refresher({
    load: (signal) => this.#loadVisits(signal),
    warn: (explanation) => this.#warn(explanation),
    clear: (explanation) => this.#show({ ...NOTHING, note: explanation }),
    leastRestSeconds: 8,
  });
  #fleet;

  /** @param {Fleet} fleet */
  constructor(fleet) {
    this.#fleet = fleet;
    const renderSoon = oncePerFrame(() => this.#renderRows());
    address.watch(renderSoon);
    setInterval(() => this.#question && renderSoon(), 1000);
  }

  /** @param {Question | null} question */
  follow(question) {
    this.#question = question;
    this.#poller.stop();
    this.#refresher.stop();
    this.#show({ ...NOTHING, caption: "Loading…" });
    if (question?.period) this.#refresher.follow(question.period);
    else if (question) this.#poller.restart();
  }

  /** @param {AbortSignal} signal */
  async #loadPositions(signal) {
    const question = this.#question;
    if (!question) return null;
    const query = { ...queryOf(question), limit: question.point && NEAREST };
    const answer = await get("positions", query, signal).catch((error) => {
      // The zone may have been removed.
      if (isRefusal(error)) this.#show(NOTHING);
      throw error;
    });
    /** @type {NamedPosition[]} */
    const positions = answer.body.positions;
    this.#show(listPositions(positions, question));
    return Math.max(POSITIONS_REST_SECONDS, positions.length / POSITIONS_A_SECOND);
  }

  /** @param {AbortSignal} signal */
  async #loadVisits(signal) {
    const question = this.#question;
    if (!question?.period) return true;
    /** @type {Visits} */
    const answer = (await get("visits", queryOf(question), signal)).body;
    this.#show(listVisits(answer, Date.parse(question.period.from), this.#fleet));
    return answer.complete;
  }

  /** @param {string} explanation */
  #warn(explanation) {
    const isListed = this.#listing.rows !== NOTHING.rows;
    setText(byId("place-note"), sentences(isListed && "This list may be old.", explanation));
  }

  /** @param {Listing} listing */
  #show(listing) {
    this.#listing = listing;
    setText(byId("place-count"), listing.caption);
    setText(byId("place-note"), listing.note);
    this.#renderRows();
  }

  #renderRows() {
    setChildren(byId("place-rows"), this.#listing.rows());
  }
}
