// Which vehicles a user or a token may see.
/** @import { Choice, Field, Values } from "../editing/fields.js" */
import { account, mayEditGroup, seesWholeDepot } from "../core/account.js";
import { checklistField, selectField, textField } from "../editing/fields.js";
import { knownGroups } from "../editing/group-field.js";
import { Mistake } from "../editing/refusal.js";

/** The groups that this admin can give to others. */
export const groupsToGive = async () => (seesWholeDepot() ? knownGroups() : account.groups);

/**
 * Whether this admin sees all that the holder of these groups does.
 * @param {string[]} groups
 */
export const isWithinReach = (groups) =>
  seesWholeDepot() || (groups.length > 0 && groups.every(mayEditGroup));

/**
 * The whole depot is a choice of its own, so that a forgotten tick never gives it away.
 * @param {string[] | undefined} given Empty for the whole depot; undefined for a new record.
 * @param {string[]} offered
 * @param {(values: Values) => boolean} [shownIf]
 * @returns {(Field | false)[]}
 */
export function reachFields(given, offered, shownIf = () => true) {
  /** @param {Values} values */
  const isByGroup = (values) => shownIf(values) && [undefined, "groups"].includes(values.reach);
  const groups = [...new Set([...offered, ...(given ?? [])])];
  /** @type {Choice[]} */
  const prompt = given === undefined && groups.length > 0 ? [["", "Choose…"]] : [];
  return [
    seesWholeDepot() &&
      selectField({
        name: "reach",
        label: "Sees",
        value: given && (given.length > 0 ? "groups" : "depot"),
        required: true,
        shownIf,
        choices: [...prompt, ["depot", "The whole depot"], ["groups", "Only some groups"]],
      }),
    groups.length > 0 &&
      checklistField({
        name: "groups",
        label: "Groups",
        value: groups.length === 1 && !seesWholeDepot() ? groups : given,
        choices: groups.map((group) => [group, group]),
        shownIf: isByGroup,
      }),
    seesWholeDepot() &&
      textField({
        name: "newGroup",
        label: "A new group",
        hint: "Optional: one that has no vehicles yet.",
        shownIf: isByGroup,
      }),
  ];
}

/**
 * @param {Values} values
 * @returns {string[]}
 */
export function reachIn({ reach, groups = [], newGroup }) {
  if (reach === "depot") return [];
  const chosen = new Set(newGroup ? [...groups, newGroup] : groups);
  if (chosen.size === 0) throw new Mistake("Choose at least one group.");
  return [...chosen];
}
