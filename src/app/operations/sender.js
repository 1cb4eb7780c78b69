/** @import { Fleet } from "../fleet/fleet.js" */
import { linkTo } from "../core/address.js";
import { element } from "../core/dom.js";
import { NO_PERIOD } from "../core/period.js";

/**
 * A link to a tracker's vehicle, then the tracker's id if that is not the link's text.
 * @param {string} device It need not be in the register.
 * @param {Fleet} fleet
 */
export function senderLink(device, fleet) {
  const { subject = device, label = device } = fleet.vehicles.get(device) ?? {};
  const href = linkTo({ ...NO_PERIOD, vehicle: subject, at: null }, "map");
  const link = element("a", { href }, element("bdi", {}, label));
  return label === device ? [link] : [link, element("small", {}, element("bdi", {}, device))];
}
