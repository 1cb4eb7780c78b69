// Asks the server with the link's secret and nothing else. The app's own requests are not used,
// since they would send a token or a session that this browser happens to have.

/**
 * @typedef {object} SharedPosition
 * @property {string} time
 * @property {number} lat
 * @property {number} lon
 * @property {number | null} heading
 * @property {number | null} speed_kmh
 *
 * @typedef {object} Shared
 * @property {string | null} name
 * @property {string} expires
 * @property {string} now
 * @property {"kilometres" | "miles"} units
 * @property {SharedPosition | null} position
 */

const PATIENCE_MS = 8000;

/** A browser sends the fragment to no server, so the secret reaches no log. */
const secret = location.hash.slice(1);

/** False for a link that was cut short, or that holds what a header cannot. */
export const hasSecret = /^[!-~]+$/.test(secret);

export const authorization = () => ({ Authorization: `Bearer ${secret}` });

/** The link has expired or been revoked, or never was one. */
export class LinkRefused extends Error {}

/**
 * @param {"shared" | "map"} path
 * @returns {Promise<any>}
 */
export async function ask(path) {
  const response = await fetch(`/api/v1/${path}`, {
    headers: authorization(),
    credentials: "omit",
    cache: "no-store",
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.status === 401 || response.status === 403) throw new LinkRefused();
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.json();
}
