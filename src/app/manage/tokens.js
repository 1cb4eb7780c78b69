/** @import { Status } from "../core/types.js" */
/** @import { Choice, Values } from "../editing/fields.js" */
/** @import { Context, Section } from "./sections.js" */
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
import { isDepotStatus } from "../shell/status.js";
import { depotSettings } from "./depot-settings.js";
import { groupsToGive, isWithinReach, reachFields, reachIn } from "./reach-fields.js";
import { loadList, spellInstant } from "./records.js";

/**
 * @typedef {object} Token
 * @property {string} id
 * @property {string | null} name
 * @property {"read" | "ingest" | "depot"} scope
 * @property {string[]} groups
 * @property {string} created
 * @property {string | null} expires
 * @property {string | null} revoked
 */

const PURPOSES = { read: "Reading", ingest: "Sending positions", depot: "Forwarding from a depot" };
const ADVICE = {
  read: "Paste it on the sign-in page, or have a program send it as a Bearer token.",
  ingest: "Add ?token= and this to the end of the server URL in each phone.",
  depot: "At the depot, add this to the settings file, and restart.",
};
const DEPOT_NAMING =
  "The name is the depot's, such as north, and goes in front of its groups. It begins with a letter, and has up to 32 of a-z, A-Z, 0-9, - and _.";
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

/**
 * Only such a token has groups. An admin who is held to some is offered no other scope.
 * @param {Values} values
 */
const isForReading = ({ scope = "read" }) => scope === "read";

/** @param {Values} values */
function createToken(values) {
  const body = {
    scope: values.scope ?? "read",
    name: values.name,
    groups: isForReading(values) ? reachIn(values) : undefined,
    expires_in: values.lifetime || undefined,
  };
  return send("POST", "tokens", { body });
}

/** @param {Status} status */
async function addToken(status) {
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
      remark(DEPOT_NAMING, { shownIf: ({ scope }) => scope === "depot" }),
      ...reachFields(undefined, offered, isForReading),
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
  const { scope, token: secret } = made;
  const usage = scope === "depot" && isDepotStatus(status) ? depotSettings(secret, status) : [];
  await showSecret({ title, label: "Token", secret, advice: ADVICE[scope], usage });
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

/**
 * @param {Context} context
 * @returns {Section}
 */
export function tokensSection({ status }) {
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
    tools: [addButton("Make token", () => addToken(status.value))],
    empty: ["No tokens", "People sign in with a password, and need none."],
  });
}
