/** @import { Choice, Field } from "./fields.js" */
import { account, seesWholeDepot } from "../core/account.js";
import { get } from "../core/api.js";
import { compareNames } from "../core/format.js";
import { remark, selectField, textField } from "./fields.js";

/**
 * The groups that are in use. They are only ever suggestions, so a failure gives none.
 * @returns {Promise<string[]>}
 */
export function knownGroups() {
  return get("groups").then(
    ({ body }) => body.groups.sort(compareNames),
    () => [],
  );
}

/**
 * One group, which reads as "" for none. Someone who is held to groups must pick one of theirs.
 * @param {{value?: string | null, label?: string, hint?: string, shownIf?: Field["shownIf"]}} options
 */
export function groupField({ value, label = "Group", hint, shownIf } = {}) {
  const field = { name: "group", label, value, shownIf };
  if (seesWholeDepot()) {
    return textField({
      ...field,
      hint: hint ?? "Optional. Pick one, or type a new name to make a group.",
      suggestions: knownGroups(),
    });
  }
  /** @type {Choice[]} */
  const choices = account.groups.map((group) => [group, group]);
  return selectField({ ...field, choices });
}

/**
 * For a vehicle or a tracker, whose group has no dates.
 * @param {string | null | undefined} group The one that it has.
 */
export const regroupingWarning = (group) =>
  remark("The new group will see all of its past, and the old one none of it.", {
    isWarning: true,
    shownIf: (values) => values.group !== (group ?? ""),
  });
