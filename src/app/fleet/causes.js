/** @type {Record<string, string>} */
const LABELS = {
  wrong_port: "Wrong port",
  unknown_protocol: "Unknown protocol",
  tls_failed: "HTTPS failed",
  nothing_sent: "Nothing sent",
  no_id: "No id",
  unknown_id: "Unknown id",
  missing_token: "Missing or wrong token",
  bad_checksum: "Bad checksum",
  corrupt_message: "Corrupt message",
  unsupported_message: "Unsupported message",
  unreadable_message: "Unreadable message",
  no_room: "No room on the server",
  no_lock: "No GPS lock",
  wrong_clock: "Wrong clock",
};

/** @param {string} cause Of a tracker's fault, or of a failed connection. */
export const causeLabel = (cause) => LABELS[cause] ?? cause.replaceAll("_", " ");
