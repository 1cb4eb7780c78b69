// Notices that this page's session has ended or changed, in whichever tab or on whichever machine
// that was done. Leaving goes through a reload, so that nothing of the fleet stays in the page.
/** @import { Account } from "../core/account.js" */
/** @import { PositionStream } from "../fleet/stream.js" */
import { account } from "../core/account.js";
import { forgetToken, get, session } from "../core/api.js";
import { recall, remember } from "../core/storage.js";
import { hasCode } from "../editing/refusal.js";

/** @typedef {"signed-in" | "signed-out" | "password-changed"} News */

const otherTabs = new BroadcastChannel("trackyard.session");
const CHECK_EVERY_MS = 5000;
const ANSWER_TIMEOUT_MS = 20_000;
const ENDED = "You have been signed out. Sign in again to go on.";

let isLeaving = false;
let isEndingItHere = false;

/**
 * Keeps the watch from taking this page's own request for news from elsewhere.
 * @param {Promise<unknown>} request It ends the session, after which the caller leaves.
 */
export async function endingTheSession(request) {
  isEndingItHere = true;
  try {
    await request;
  } catch (error) {
    isEndingItHere = false;
    throw error;
  }
}

/** @param {News} news */
export const tellOtherTabs = (news) => otherTabs.postMessage(news);

/** @returns {Promise<Account | null>} Null for nobody. */
export async function askWhoIsSignedIn() {
  try {
    return (await get("session", {}, AbortSignal.timeout(ANSWER_TIMEOUT_MS))).body;
  } catch (error) {
    // A token of another scope is forbidden.
    if (hasCode(error, "unauthorized") || hasCode(error, "forbidden")) return null;
    throw error;
  }
}

/** What the page said as it left, for the sign-in form to show once. */
export function takeFarewell() {
  const farewell = recall("farewell") ?? "";
  remember("farewell", null);
  return farewell;
}

/**
 * @param {object} how
 * @param {string} [how.farewell] Asks for a password next, saying this.
 * @param {boolean} [how.dropsAddress] The address may name a vehicle.
 */
export function leave({ farewell, dropsAddress = false } = {}) {
  if (isLeaving) return;
  isLeaving = true;
  // The reload may be slow.
  document.body.hidden = true;
  if (farewell) remember("farewell", farewell, "tab");
  if (dropsAddress) location.replace("/");
  else location.reload();
}

export function listenToOtherTabs() {
  otherTabs.addEventListener("message", ({ data }) => {
    if (data === "signed-out") forgetToken();
    // A tab with a token goes on using it, whoever signs in beside it.
    if (!session.token) leave({ dropsAddress: data === "signed-out" });
  });
}

/** @param {Account} who */
const identityOf = ({ kind, name, role, groups }) => JSON.stringify([kind, name, role, groups]);

/**
 * A refusal is not enough to go by: where reading needs nothing, an ended session gets none.
 * @param {PositionStream} stream
 */
export function watchSession(stream) {
  let isChecking = false;

  async function check() {
    if (isChecking) return;
    isChecking = true;
    // A server that cannot be reached has not signed anybody out.
    const current = await askWhoIsSignedIn().catch(() => account);
    isChecking = false;
    if (isEndingItHere) return;
    if (current && identityOf(current) === identityOf(account)) return;
    const hasEnded = account.kind === "user" && current?.kind !== "user";
    leave({ farewell: hasEnded ? ENDED : undefined });
  }

  // Unlike a Poller, this goes on while the tab is hidden.
  setInterval(check, CHECK_EVERY_MS);
  addEventListener("visibilitychange", () => document.hidden || check());
  session.refusals.watch(check);
  stream.connection.watch((connection) => connection === "lost" && check());
}
