import { go } from "../core/address.js";
import { NO_PERIOD } from "../core/period.js";

/**
 * It is shown over the same period as the vehicle before, if one was open.
 * @param {string} subject A vehicle's name or a tracker's id.
 */
export const openVehicle = (subject) => go({ vehicle: subject, time: null });

export const closeVehicle = () => go({ ...NO_PERIOD, vehicle: null });
