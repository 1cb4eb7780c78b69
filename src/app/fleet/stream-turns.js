// A browser allows six connections to a host, across all of its windows. So only the windows that
// were used last hold a stream open, and the others connect briefly, again and again.
import { Signal } from "../core/signal.js";

const MOST_HOLDERS = 3;

/**
 * A window that crashes never gives up its turn, which lasts until others are used.
 * @returns {Signal<boolean>} Whether this window may hold a stream open.
 */
export function takeTurns() {
  const mayHold = new Signal(true);
  const channel = new BroadcastChannel("trackyard.streams");
  const id = Math.random();
  /**
   * The windows in sight that were used after this one.
   * @type {Set<number>}
   */
  const usedLater = new Set();
  let usedAt = 0;

  function claim() {
    // The id breaks a tie.
    usedAt = Date.now() + id;
    usedLater.clear();
    mayHold.set(true);
    channel.postMessage({ id, usedAt });
  }
  const release = () => channel.postMessage({ id, usedAt: 0 });
  const announce = () => (document.hidden ? release() : claim());

  channel.addEventListener("message", ({ data: other }) => {
    if (other.usedAt > usedAt) usedLater.add(other.id);
    else usedLater.delete(other.id);
    mayHold.set(usedLater.size < MOST_HOLDERS);
  });
  addEventListener("focus", claim);
  addEventListener("visibilitychange", announce);
  addEventListener("pagehide", release);
  announce();
  return mayHold;
}
