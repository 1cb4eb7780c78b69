// A rule's hours, such as "Mon-Fri 06:00-20:00, Sat 08:00-12:00", as periods and back.

/**
 * @typedef {object} WeeklyPeriod
 * @property {boolean[]} days From Monday.
 * @property {string} from HH:MM
 * @property {string} to On the next day, unless it is later than `from`.
 */

export const DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const TIMES = /^((?:[01]\d|2[0-3]):[0-5]\d)-((?:[01]\d|2[0-3]):[0-5]\d|24:00)$/;

/**
 * @param {string[]} words Each is a day, or a run such as "Sat-Mon".
 * @returns {boolean[] | null}
 */
function parseDays(words) {
  const days = DAYS.map(() => false);
  for (const word of words) {
    const [first, last = first] = word.split("-").map((name) => DAYS.indexOf(name));
    if (first < 0 || last < 0) return null;
    const after = (last - first + DAYS.length) % DAYS.length;
    for (let day = first; day <= first + after; day++) days[day % DAYS.length] = true;
  }
  return days;
}

/**
 * @param {string} text
 * @returns {WeeklyPeriod[] | null} Null for the server's looser spellings, which are not guessed at.
 */
export function parseHours(text) {
  const periods = [];
  /** @type {boolean[] | null} */
  let days = DAYS.map(() => true);
  for (const piece of text ? text.split(",") : []) {
    const words = piece.trim().split(" ");
    const [, from, to] = TIMES.exec(words.pop() ?? "") ?? [];
    // Times alone belong to the days before them.
    if (words.length > 0) days = parseDays(words);
    if (!days || !from) return null;
    periods.push({ days, from, to: to.replace("24:00", "00:00") });
  }
  return periods;
}

/** @param {boolean[]} days */
function spellDays(days) {
  const runs = DAYS.flatMap((name, day) => {
    if (!days[day] || days[day - 1]) return [];
    const last = [...days, false].indexOf(false, day) - 1;
    return last === day ? name : `${name}-${DAYS[last]}`;
  });
  return runs.join(" ");
}

/** @param {WeeklyPeriod[]} periods */
export function spellHours(periods) {
  const pieces = periods.map(
    ({ days, from, to }) => `${spellDays(days)} ${from}-${to.replace("00:00", "24:00")}`,
  );
  return pieces.join(", ");
}
