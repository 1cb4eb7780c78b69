/** @import { Fleet } from "../fleet/fleet.js" */
import { address, amend, openedLink } from "../core/address.js";
import { parseInstant } from "../core/time.js";

/**
 * An alert's link names a tracker, whose id outlasts a renaming. Its reader wants the vehicle that
 * the tracker was in at that time.
 * @param {Fleet} fleet
 */
export function startAlertLinks(fleet) {
  let isPending = false;

  function openVehicle() {
    if (!isPending || !fleet.registerLoaded) return;
    isPending = false;
    const { vehicle: tracker, time } = address.value.params;
    if (!time || !tracker || tracker !== openedLink.value.vehicle) return;
    const vehicle = fleet.catalogue.value.vehicleOf(tracker, parseInstant(time));
    if (vehicle) amend({ vehicle });
  }

  openedLink.watch(({ time, day, from }) => {
    // An address that the app wrote has a period, and may be about the tracker itself.
    isPending = Boolean(time) && !day && !from;
    openVehicle();
  });
  fleet.catalogue.watch(openVehicle);
}
