// Saying that somebody has seen to an SOS, a crash or a power cut.
/** @import { FleetEvent } from "../core/types.js" */
import { send } from "../core/api.js";
import { element } from "../core/dom.js";
import { counted } from "../core/format.js";
import { showMessage } from "../editing/dialog.js";
import { announce } from "../editing/notice.js";
import { explainRefusal } from "../editing/refusal.js";

/** After a list has shifted, a click that was already on its way would hit another alert. */
export const SETTLING_MS = 700;

/**
 * It carries its events' ids, so it acknowledges what was shown and nothing that came since.
 * @param {FleetEvent[]} events
 * @param {string} label
 */
export function acknowledgeButton(events, label = "Acknowledge") {
  const value = events.map(({ id }) => id).join();
  const button = element("button", { class: "acknowledge", value }, label);
  if (events.length === 1) button.ariaLabel = `${label} ${events[0].summary}: ${events[0].vehicle}`;
  return button;
}

/** @param {string[]} ids */
async function acknowledge(ids) {
  try {
    await send("POST", "events/acknowledge", { body: { ids } });
    announce(`Acknowledged ${counted(ids.length, "alert")}.`);
  } catch (error) {
    await showMessage("Not acknowledged", element("p", {}, explainRefusal(error)));
  }
}

/**
 * Rows are rewritten in place, so a button may come to stand for another alert.
 * @param {MutationRecord} change
 */
function pauseIfReassigned({ target, oldValue }) {
  if (!(target instanceof HTMLButtonElement) || target.value === oldValue) return;
  target.ariaDisabled = "true";
  setTimeout(() => (target.ariaDisabled = null), SETTLING_MS);
}

/**
 * Makes the buttons within a list work, however often that is drawn again.
 * @param {HTMLElement} list
 */
export function handleAcknowledging(list) {
  const observer = new MutationObserver((changes) => changes.forEach(pauseIfReassigned));
  observer.observe(list, { subtree: true, attributeFilter: ["value"], attributeOldValue: true });
  list.addEventListener("click", ({ target, detail }) => {
    const button = target instanceof Element && target.closest("button.acknowledge");
    if (!(button instanceof HTMLButtonElement) || button.ariaDisabled) return;
    // The second click of a double click may land on the alert that has moved up.
    if (detail < 2) acknowledge(button.value.split(","));
  });
}
