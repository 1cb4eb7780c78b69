/** @import { Fleet } from "../fleet/fleet.js" */
import { mayDispatch } from "../core/account.js";
import { address, watchAddress } from "../core/address.js";
import { byId, element, icon } from "../core/dom.js";
import { canBeShared, shareVehicle } from "../manage/share-form.js";

/**
 * Offers a link to the open vehicle's live position.
 * @param {Fleet} fleet
 */
export function startShareButton(fleet) {
  if (!mayDispatch()) return;
  const button = element(
    "button",
    { id: "share-vehicle", class: "at-end" },
    icon("share"),
    "Share",
  );
  byId("follow").before(button);

  const shareable = () => {
    const vehicle = fleet.find(address.value.params.vehicle);
    return vehicle && canBeShared(vehicle) ? vehicle : null;
  };
  const render = () => (button.hidden = !shareable());
  fleet.revision.watch(render);
  watchAddress(({ params }) => params.vehicle, render);
  button.addEventListener("click", () => {
    const vehicle = shareable();
    if (vehicle) shareVehicle(vehicle);
  });
}
