// Saying that somebody has seen to an SOS, a crash or a power cut.
/** @import { FleetEvent } from "../core/types.js" */
import { send } from "../core/api.js";
import { element } from "../core/dom.js";
import { counted } from "../core/format.js";
import { showMessage } from "../editing/dialog.js";
import { announce } from "../editing/notice.js";
import { explainRefusal } from "../editing/refusal.js";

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
 * Makes the buttons within a list work, however often that is drawn again.
 * @param {HTMLElement} list
 */
export function handleAcknowledging(list) {
  list.addEventListener("click", ({ target, detail }) => {
    const button = target instanceof Element && target.closest("button.acknowledge");
    if (!(button instanceof HTMLButtonElement) || button.ariaDisabled) return;
    // The second click of a double click may land on the alert that has moved up.
    if (detail < 2) acknowledge(button.value.split(","));
  });
}
