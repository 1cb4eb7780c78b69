/** @import { Channel, DepotStatus } from "../core/types.js" */
import { byId, element, setChildren, setText } from "../core/dom.js";
import { count, counted, dotted, sentences } from "../core/format.js";
import { moment } from "../core/time.js";

/** @param {[name: string, channel: Channel]} entry */
function channelItem([name, { waiting, dropped, last_delivered, error, failing }]) {
  const delivered = last_delivered
    ? `last delivered ${moment(Date.parse(last_delivered))}`
    : "nothing delivered since the server started";
  const figures = dotted(
    `${count(waiting)} waiting`,
    dropped > 0 && `${count(dropped)} dropped`,
    delivered,
  );
  return element(
    "li",
    {},
    element("strong", {}, name),
    element("span", { class: "muted" }, figures),
    error && element("p", {}, `${failing ? "Failing" : "The last try failed"}: ${error}`),
  );
}

/**
 * Shows how each channel is doing, if there are any.
 * @param {DepotStatus} status
 */
export function renderChannels({ notify, events }) {
  const channels = Object.entries(notify);
  const { fixes_waiting: fixes, devices_waiting: devices } = events;
  byId("channels-card").hidden = channels.length === 0;
  setChildren(byId("channels"), channels.map(channelItem));
  const backlog = sentences(
    fixes > 0 && `Yet to be searched for events: ${counted(fixes, "fix", "fixes")}.`,
    devices > 0 && `To be worked out again for late fixes: ${counted(devices, "tracker")}.`,
  );
  setText(byId("channels-note"), backlog);
}
