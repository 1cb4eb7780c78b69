// What the list of vehicles offers beside them: how to connect the first, and who awaits approval.
/** @import { Signal } from "../core/signal.js" */
/** @import { Status } from "../core/types.js" */
/** @import { Fleet } from "./fleet.js" */
import { mayAdministerDepot } from "../core/account.js";
import { byId, setText } from "../core/dom.js";
import { counted } from "../core/format.js";
import { isDepotStatus } from "../shell/status.js";
import { connectionGuide } from "./connection-guide.js";

/** @param {number} held */
export const spellHeld = (held) =>
  `${counted(held, "new tracker awaits", "new trackers await")} approval`;

/**
 * @param {Fleet} fleet
 * @param {Signal<Status>} status
 */
export function startFirstSteps(fleet, status) {
  const guide = byId("first-tracker");
  let listenersShown = "";

  function render() {
    const current = status.value;
    if (!isDepotStatus(current)) return;
    byId("held-prompt").hidden = current.devices.held === 0 || !mayAdministerDepot();
    setText(byId("held-prompt-text"), spellHeld(current.devices.held));

    guide.hidden = !fleet.registerLoaded || fleet.vehicles.size > 0;
    const listeners = JSON.stringify([current.listen, current.tls]);
    if (guide.hidden || listeners === listenersShown) return;
    listenersShown = listeners;
    guide.replaceChildren(connectionGuide(current));
  }
  status.watch(render);
  fleet.revision.watch(render);
}
