/** @import { DeadLetterGroup } from "../core/types.js" */
/** @import { Fleet } from "../fleet/fleet.js" */
import { get } from "../core/api.js";
import { byId, element, setChildren, setText } from "../core/dom.js";
import { ago, count, counted, sentences } from "../core/format.js";
import { secondsSince } from "../core/time.js";
import { senderLink } from "./sender.js";

const MOST_SENDERS = 20;

/** @type {Record<string, string>} */
const NAMELESS = { "(unknown)": "Unknown sender", "(others)": "Other senders" };

/** @param {DeadLetterGroup} group */
const lastSeenCell = ({ last_seen }) =>
  element("td", { class: "number wide-only" }, ago(secondsSince(Date.parse(last_seen))));

/** @param {DeadLetterGroup} group */
function reasonRow(group) {
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, element("code", {}, group.key)),
    element("td", { class: "number" }, count(group.count)),
    element("td", { class: "number" }, count(group.this_week)),
    element("td", { class: "number wide-only" }, count(group.week_before)),
    lastSeenCell(group),
  );
}

/**
 * @param {string} device
 * @param {Fleet} fleet
 */
function senderOf(device, fleet) {
  if (fleet.vehicles.has(device)) return senderLink(device, fleet);
  return [element("bdi", {}, Object.hasOwn(NAMELESS, device) ? NAMELESS[device] : device)];
}

/**
 * @param {DeadLetterGroup} group
 * @param {Fleet} fleet
 */
function senderRow(group, fleet) {
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, ...senderOf(group.key, fleet)),
    element("td", {}, element("bdi", {}, group.last_message)),
    element("td", { class: "number" }, count(group.count)),
    lastSeenCell(group),
  );
}

/** What the server could not read or store: whose it is, and why. */
export class DeadLetters {
  /**
   * The most recent first.
   * @type {DeadLetterGroup[]}
   */
  #senders = [];
  #fleet;

  /** @param {Fleet} fleet */
  constructor(fleet) {
    this.#fleet = fleet;
    fleet.catalogue.watch(() => this.#renderSenders());
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    /** @type {(by: string) => Promise<DeadLetterGroup[]>} */
    const summary = async (by) => (await get("dead-letters/summary", { by }, signal)).body.groups;
    const [reasons, senders] = await Promise.all([summary("reason"), summary("device")]);
    this.#senders = senders.sort((a, b) => Date.parse(b.last_seen) - Date.parse(a.last_seen));
    this.#renderSenders();
    setChildren(byId("dead-letter-rows"), reasons.map(reasonRow));
    byId("dead-letters").hidden = byId("dead-letter-senders").hidden = reasons.length === 0;
    const unlisted = senders.length - MOST_SENDERS;
    const advice = sentences(
      unlisted > 0 && `Not listed: ${counted(unlisted, "earlier sender")}.`,
      "Inspect, replay or purge them with “trackyard dlq”.",
    );
    const none = "None. What the server cannot read or store is kept and counted here.";
    setText(byId("dead-letters-note"), reasons.length === 0 ? none : advice);
  }

  #renderSenders() {
    const listed = this.#senders.slice(0, MOST_SENDERS);
    setChildren(
      byId("dead-letter-sender-rows"),
      listed.map((group) => senderRow(group, this.#fleet)),
    );
  }
}
