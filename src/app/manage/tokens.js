/** @import { Choice, Values } from "../editing/fields.js" */
/** @import { Section } from "./sections.js" */
import { seesWholeDepot, spellGroups } from "../core/account.js";
import { send } from "../core/api.js";
import { element } from "../core/dom.js";
import { quoted } from "../core/format.js";
import { now } from "../core/time.js";
import { checkField, remark, selectField, textField } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { announce } from "../editing/notice.js";
import { RecordList } from "../editing/record-list.js";
import { addButton } from "../editing/record-table.js";
import { showSecret } from "../editing/secret-dialog.js";
import { groupsToGive, isWithinReach, reachFields, reachIn } from "./reach-fields.js";
import { loadList, spellInstant } from "./records.js";

/**
 * @typedef {object} Token
 * @property {string} id
 * @property {string | null} name
 * @property {"read" | "ingest"} scope
 * @property {string[]} groups
 * @property {string} created
 * @property {string | null} expires
 * @property {string | null} revoked
 */

const PURPOSES = { read: "Reading", ingest: "Sending positions" };
const ADVICE = {
  read: "Paste it on the sign-in page, or have a program send it as a Bearer token.",
  ingest: "Add ?token= and this to the end of the server URL in each phone.",
};
const FIRST_INGEST_WARNING =
  "From the moment that this is made, every phone and program that lacks such a token is shut out. That cannot be undone, even by revoking it. Trackers are not affected.";

/** @type {Choice[]} */
const LIFETIMES = [
  ["", "Never"],
  ["1d", "In a day"],
  ["7d", "In a week"],
  ["30d", "In 30 days"],
  ["90d", "In 90 days"],
  ["365d", "In a year"],
];

/** @param {Token} token */
const tokenLabel = ({ id, name }) => name || `Token ${id}`;

/** @param {Token} token */
const hasEnded = ({ revoked, expires }) =>
  revoked !== null || (expires !== null && Date.parse(expires) <= now());

/**
 * Those that still work come first, and the newest first among them.
 * @param {AbortSignal} [signal]
 */
async function loadTokens(signal) {
  /** @type {Token[]} */
  const tokens = await loadList("tokens", signal);
  return tokens.sort(
    (a, b) =>
      Number(hasEnded(a)) - Number(hasEnded(b)) || Date.parse(b.created) - Date.parse(a.created),
  );
}

/** @param {Values} values */
const isForIngest = ({ scope }) => scope === "ingest";

/** @param {Values} values */
function createToken(values) {
  const body = {
    scope: values.scope ?? "read",
    name: values.name,
    groups: isForIngest(values) ? undefined : reachIn(values),
    expires_in: values.lifetime || undefined,
  };
  return send("POST", "tokens", { body });
}

async function addToken() {
  const [offered, tokens] = await Promise.all([groupsToGive(), loadTokens()]);
  const isIngestOpen = !tokens.some(isForIngest);
  /** @param {Values} values */
  const shutsOut = (values) => isIngestOpen && isForIngest(values);
  /** @type {(Token & {token: string}) | undefined} */
  const made = await openForm({
    title: "Make a token",
    submit: "Make token",
    fields: () => [
      textField({ name: "name", label: "Name", required: true, hint: "Who or what will use it." }),
      seesWholeDepot() &&
        selectField({ name: "scope", label: "For", choices: Object.entries(PURPOSES) }),
      ...reachFields(undefined, offered, (values) => !isForIngest(values)),
      selectField({ name: "lifetime", label: "Expires", choices: LIFETIMES }),
      remark(FIRST_INGEST_WARNING, { isWarning: true, shownIf: shutsOut }),
      checkField({
        name: "agrees",
        label: "Shut out every phone that has no token",
        required: true,
        shownIf: shutsOut,
      }),
    ],
    save: createToken,
  });
  if (!made) return;
  const title = `The token ${quoted(tokenLabel(made))}`;
  await showSecret({ title, label: "Token", secret: made.token, advice: ADVICE[made.scope] });
}

/** @param {Token} token */
async function revokeToken(token) {
  const name = quoted(tokenLabel(token));
  const revoked = await openForm({
    title: `Revoke ${name}?`,
    submit: "Revoke",
    isDestructive: true,
    fields: () => [remark("Whatever uses it is shut out at once. This cannot be undone.")],
    save: () => send("DELETE", "tokens", { query: { id: String(token.id) } }),
  });
  if (revoked) announce(`Revoked ${name}.`);
}

/** @param {Token} token */
function endCell(token) {
  const { revoked, expires } = token;
  if (revoked) return element("span", { class: "muted" }, `Revoked ${spellInstant(revoked)}`);
  if (!expires) return "Never";
  if (!hasEnded(token)) return spellInstant(expires);
  return element("span", { class: "muted" }, `Expired ${spellInstant(expires)}`);
}

/** @param {Token} token */
function actionsFor(token) {
  const mayRevoke = !hasEnded(token) && isWithinReach(token.groups);
  return [mayRevoke && { label: "Revoke", run: () => revokeToken(token) }];
}

/** @returns {Section} */
export function tokensSection() {
  return new RecordList({
    label: "Tokens",
    load: loadTokens,
    nameOf: tokenLabel,
    wordsOf: ({ groups }) => groups,
    columns: [
      { title: "Token", cell: tokenLabel },
      { title: "For", cell: ({ scope }) => PURPOSES[scope] },
      { title: "Sees", cell: ({ scope, groups }) => scope === "read" && spellGroups(groups) },
      { title: "Made", cell: ({ created }) => spellInstant(created) },
      { title: "Expires", cell: endCell },
    ],
    actions: actionsFor,
    tools: [addButton("Make token", addToken)],
    empty: ["No tokens", "People sign in with a password, and need none."],
  });
}
