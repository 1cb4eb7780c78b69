/** @import { State } from "../core/types.js" */
import { svg } from "../core/dom.js";

/**
 * Each state has a shape of its own, around 0,0, so that colour is never the only signal.
 * @type {Record<State, {label: string, shape: string}>}
 */
export const STATES = {
  moving: { label: "Moving", shape: "M0-9 7.5 8 0 4-7.5 8Z" },
  stopped: { label: "Stopped", shape: "M-4-6h8q2 0 2 2v8q0 2-2 2h-8q-2 0-2-2v-8q0-2 2-2Z" },
  catching_up: { label: "Catching up", shape: "M0-8.5 8.5 0 0 8.5-8.5 0Z" },
  offline: {
    label: "Offline",
    shape: "M0-7A7 7 0 0 1 0 7 7 7 0 0 1 0-7ZM0-3.5A3.5 3.5 0 0 0 0 3.5 3.5 3.5 0 0 0 0-3.5Z",
  },
  held: { label: "Held", shape: "M-6-7h4V7h-4ZM2-7h4V7H2Z" },
};

export const STATE_NAMES = /** @type {State[]} */ (Object.keys(STATES));

/** @param {State} state */
export function stateIcon(state) {
  return svg(
    "svg",
    { class: `state-icon ${state}`, viewBox: "-10 -10 20 20", "aria-hidden": "true" },
    svg("path", { d: STATES[state].shape, transform: `rotate(${state === "moving" ? 45 : 0})` }),
  );
}
