// The audit log names each action as its command does. These are the same in everyday words.

/** @type {Record<string, string>} */
const THINGS = {
  devices: "tracker",
  vehicles: "vehicle",
  drivers: "driver",
  sensors: "sensor",
  zones: "zone",
  rules: "rule",
  users: "user",
  token: "token",
  share: "share link",
  events: "event",
};

/** @type {Record<string, string>} */
const DEEDS = {
  add: "added",
  create: "made",
  set: "saved",
  approve: "approved",
  import: "import",
  remove: "deleted",
  revoke: "revoked",
  acknowledge: "acknowledged",
};

/**
 * Those that are not a thing and a deed.
 * @type {Record<string, string>}
 */
const PHRASES = {
  "depots move": "Trackers moved to a depot",
  "depots discard": "Depot's held fixes discarded",
  "depots resend": "Depot asked to send everything again",
  "depots remove": "Depot removed",
};

/** @param {string} action Such as "devices approve". One that is not known stays as it is. */
export function spellAction(action) {
  if (PHRASES[action]) return PHRASES[action];
  const [thing, deed] = action.split(" ");
  const words = THINGS[thing] && DEEDS[deed] ? `${THINGS[thing]} ${DEEDS[deed]}` : action;
  return words.replace(/^./, (letter) => letter.toUpperCase());
}
