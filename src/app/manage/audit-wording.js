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

/** @param {string} action Such as "devices approve". One that is not known stays as it is. */
export function spellAction(action) {
  const [thing, deed] = action.split(" ");
  const words = THINGS[thing] && DEEDS[deed] ? `${THINGS[thing]} ${DEEDS[deed]}` : action;
  return words.replace(/^./, (letter) => letter.toUpperCase());
}
