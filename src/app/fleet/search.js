// Which vehicles a search finds, and in what order.

/**
 * @typedef {object} SearchKeys
 * @property {string} exactName Folded, with its spaces and punctuation. The others have none.
 * @property {string} name
 * @property {string} id
 * @property {string[]} details Its fields, and its tracker's name.
 */

/**
 * Letters that Unicode does not take apart into a plain one and an accent.
 * @type {Record<string, string>}
 */
const PLAIN = {
  ł: "l",
  ø: "o",
  đ: "d",
  ð: "d",
  ħ: "h",
  ı: "i",
  ß: "ss",
  æ: "ae",
  œ: "oe",
  þ: "th",
  ς: "σ",
};
const NOT_PLAIN = new RegExp(`[${Object.keys(PLAIN).join("")}]`, "g");
/** Almost every IMEI holds any shorter number. */
const SHORTEST_PART_OF_ID = 4;

/**
 * Lets "sisli" find "Şişli", and "lodz" find "Łódź".
 * @param {string} text
 */
function fold(text) {
  const unaccented = text.toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "");
  return unaccented.replace(NOT_PLAIN, (letter) => PLAIN[letter]).trim();
}

/**
 * Lets "ab123" find "AB-123-CD".
 * @param {string} text
 */
const squeeze = (text) => fold(text).replace(/[\p{P}\s]/gu, "");

/**
 * @param {string} name
 * @param {string} id
 * @param {string[]} details
 * @returns {SearchKeys}
 */
export function searchKeys(name, id, details) {
  return {
    exactName: fold(name),
    name: squeeze(name),
    id: squeeze(id),
    details: details.map(squeeze),
  };
}

/**
 * The ways in which a vehicle can match, the best first.
 * @param {string} text
 * @returns {((keys: SearchKeys) => boolean)[]}
 */
function matchers(text) {
  const exact = fold(text);
  const whole = squeeze(text);
  if (!whole) return [({ exactName }) => exactName.includes(exact)];
  const words = text.split(/\s+/).map(squeeze).filter(Boolean);
  /** @type {(keys: SearchKeys, word: string) => boolean} */
  const isInText = ({ name, details }, word) =>
    name.includes(word) || details.some((detail) => detail.includes(word));
  /** @type {(keys: SearchKeys, word: string) => boolean} */
  const isInId = ({ id }, word) =>
    id === word || (word.length >= SHORTEST_PART_OF_ID && id.includes(word));
  return [
    ({ exactName }) => exactName === exact,
    ({ name, id, details }) => name === whole || id === whole || details.includes(whole),
    ({ name }) => name.startsWith(whole),
    ({ name }) => words.every((word) => name.includes(word)),
    (keys) => words.every((word) => isInText(keys, word)),
    (keys) =>
      keys.id.includes(whole) || words.every((word) => isInText(keys, word) || isInId(keys, word)),
  ];
}

/**
 * @template {{keys: SearchKeys}} T
 * @param {T[]} vehicles Those that match equally well stay in this order.
 * @param {string} text
 */
export function search(vehicles, text) {
  if (!text.trim()) return vehicles;
  const ways = matchers(text);
  // The last takes in all the others, and turns most of a fleet down at once.
  const found = vehicles.filter(({ keys }) => ways[ways.length - 1](keys));
  const ranks = ways.map(() => /** @type {T[]} */ ([]));
  for (const vehicle of found) ranks[ways.findIndex((way) => way(vehicle.keys))].push(vehicle);
  return ranks.flat();
}
