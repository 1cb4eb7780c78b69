const HOLD_MS = 500;
const SLACK_PIXELS = 8;

/**
 * Calls `listener` when one finger rests on `target`. Safari sends no `contextmenu` for that.
 * @param {HTMLElement} target
 * @param {(touch: Touch) => void} listener
 */
export function onLongPress(target, listener) {
  /** @type {Touch | undefined} */
  let first;
  let timer = 0;
  let wasHeld = false;

  target.addEventListener(
    "touchstart",
    ({ touches }) => {
      clearTimeout(timer);
      wasHeld = false;
      if (touches.length > 1) return;
      const touch = touches[0];
      first = touch;
      timer = setTimeout(() => {
        wasHeld = true;
        listener(touch);
      }, HOLD_MS);
    },
    { passive: true },
  );
  target.addEventListener(
    "touchmove",
    ({ touches: [{ clientX, clientY }] }) => {
      const moved = first ? Math.hypot(clientX - first.clientX, clientY - first.clientY) : 0;
      if (moved > SLACK_PIXELS) clearTimeout(timer);
    },
    { passive: true },
  );
  target.addEventListener("touchcancel", () => clearTimeout(timer));
  target.addEventListener("touchend", (event) => {
    clearTimeout(timer);
    // Or lifting the finger would click whatever has opened under it.
    if (wasHeld && event.cancelable) event.preventDefault();
  });
}
