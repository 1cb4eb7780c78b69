// How to point a tracker or a phone at this server.
/** @import { DepotStatus } from "../core/types.js" */
import { element, withCode } from "../core/dom.js";
import { copyField } from "../editing/copy-field.js";

/** @type {Record<string, string>} */
const TRACKER_LISTENERS = {
  teltonika: "Teltonika",
  gt06: "GT06, Concox",
  wialon: "Wialon IPS",
  h02: "H02",
  jt808: "JT/T 808",
  queclink: "Queclink",
  ruptela: "Ruptela",
};

/** @typedef {{host: string, port: string, isLocal: boolean}} Endpoint */

/** @param {string} host */
const isLoopback = (host) => /^(127\.[\d.]+|\[::1\]|localhost)$/.test(host);

/**
 * A listener on every interface is reached by the same name as this page.
 * @param {string} address Such as 0.0.0.0:5027.
 * @returns {Endpoint}
 */
function endpointOf(address) {
  const colon = address.lastIndexOf(":");
  const bound = address.slice(0, colon);
  return {
    host: ["0.0.0.0", "[::]"].includes(bound) ? location.hostname : bound,
    port: address.slice(colon + 1),
    isLocal: isLoopback(bound),
  };
}

/**
 * @param {string} label
 * @param {Endpoint} endpoint
 */
function endpointRow(label, { host, port, isLocal }) {
  const place = element("dd", {}, `${host}, port `, element("strong", {}, port));
  if (isLocal) place.append(element("small", {}, "this machine only"));
  return element("div", {}, element("dt", {}, label), place);
}

/** @param {Endpoint[]} endpoints */
function warningsAbout(endpoints) {
  const texts = [
    endpoints.some(({ isLocal }) => isLocal) &&
      "No tracker or phone can reach an address that is for this machine only. Whoever runs the server opens it under `[listen]` in the settings file.",
    endpoints.some(({ host, isLocal }) => !isLocal && isLoopback(host)) &&
      `In place of ${location.hostname}, give the address that this server has on the network.`,
  ];
  return texts.flatMap((text) =>
    text ? element("p", { class: "note warning" }, ...withCode(text)) : [],
  );
}

/**
 * @param {Endpoint} endpoint
 * @param {boolean} hasTls
 */
const urlOf = ({ host, port }, hasTls) => `${hasTls ? "https" : "http"}://${host}:${port}`;

/**
 * Null unless this page knows an address that another machine could use.
 * @param {DepotStatus} status
 */
export function ingestUrl({ listen, tls }) {
  if (!listen.ingest) return null;
  const endpoint = endpointOf(listen.ingest);
  return isLoopback(endpoint.host) ? null : urlOf(endpoint, tls.includes("ingest"));
}

/**
 * @param {Endpoint} ingest
 * @param {boolean} hasTls
 */
function phoneStep(ingest, hasTls) {
  const url = urlOf(ingest, hasTls);
  return [
    element("h3", {}, "A phone"),
    element("p", {}, "Install the Traccar Client app, and give it this server URL."),
    copyField(ingest.isLocal ? "Server URL (this machine only)" : "Server URL", url),
  ];
}

/** @param {DepotStatus} status */
export function connectionGuide({ listen, tls }) {
  const trackers = Object.entries(TRACKER_LISTENERS)
    .filter(([name]) => listen[name])
    .map(([name, label]) => ({ label, endpoint: endpointOf(listen[name]) }));
  const ingest = listen.ingest ? [endpointOf(listen.ingest)] : [];
  const rows = trackers.map(({ label, endpoint }) => endpointRow(label, endpoint));
  return element(
    "div",
    { class: "connection-guide" },
    element("h3", {}, "A tracker"),
    rows.length > 0
      ? element("p", {}, "With its maker's app or by SMS, set its server to the one for its kind.")
      : element("p", {}, "This server has no tracker port turned on."),
    element("dl", { class: "facts" }, ...rows),
    ...ingest.flatMap((endpoint) => phoneStep(endpoint, tls.includes("ingest"))),
    ...warningsAbout([...trackers.map(({ endpoint }) => endpoint), ...ingest]),
    element("h3", {}, "Then"),
    element(
      "p",
      {},
      "It appears in the list once it has connected. If it awaits approval, an admin approves and names it under Manage. If it does not appear, Operations says why.",
    ),
  );
}
