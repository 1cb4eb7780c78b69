/** @import { DepotStatus } from "../core/types.js" */
import { element, withCode } from "../core/dom.js";
import { ingestUrl } from "../fleet/connection-guide.js";

const STAND_IN = "https://office.example.org:5055";

/**
 * What a depot adds to its settings to forward to this server.
 * @param {string} token
 * @param {DepotStatus} status
 */
export function depotSettings(token, status) {
  const url = ingestUrl(status);
  const lines = ["[forward.office]", `url = "${url ?? STAND_IN}"`, `token = "${token}"`];
  const aboutUrl = url
    ? "Change `url` if the depot reaches this server by another address."
    : "Set `url` to the address at which the depot reaches this server's `ingest` listener, which may first need opening under `[listen]`.";
  return [
    element("pre", { class: "snippet" }, element("code", {}, lines.join("\n"))),
    element("p", {}, ...withCode(`${aboutUrl} For a self-signed certificate, add \`ca_file\`.`)),
  ];
}
