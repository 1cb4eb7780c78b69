/** @import { Query } from "../core/api.js" */
import { send } from "../core/api.js";
import { element, withCode } from "../core/dom.js";
import { asSentence } from "../core/format.js";
import { showMessage } from "./dialog.js";
import { remark } from "./fields.js";
import { openForm } from "./form-dialog.js";
import { announce } from "./notice.js";
import { explainRefusal } from "./refusal.js";

/** @typedef {{removed: boolean, dependents: string[], refusal: string | null}} Removal */

/** @param {string[]} dependents */
function dependentList(dependents) {
  const items = dependents.map((text) => element("li", {}, ...withCode(asSentence(text))));
  return element("ul", { class: "bullets" }, ...items);
}

/**
 * Says what depends on a thing, or why it must stay, before asking whether to delete it.
 * @param {object} removal
 * @param {string} removal.path Its collection, such as "zones".
 * @param {Query} removal.query Its `name` and `version`.
 * @param {string} removal.what Such as: the zone “Depot”.
 * @param {string} [removal.consequence] What follows for any thing of its kind.
 * @returns {Promise<boolean>} Whether it was deleted.
 */
export async function confirmRemoval({ path, query, what, consequence }) {
  /** @type {Removal} */
  const { dependents, refusal } = await send("DELETE", path, {
    query: { ...query, dry_run: "true" },
  }).catch((error) => ({ dependents: [], refusal: explainRefusal(error) }));
  const list = dependents.length > 0 && dependentList(dependents);
  if (refusal) {
    const reason = element("p", {}, ...withCode(asSentence(refusal)));
    await showMessage(`Cannot delete ${what}`, reason, list);
    return false;
  }

  const answer = await openForm({
    title: `Delete ${what}?`,
    submit: "Delete",
    isDestructive: true,
    fields: () => [list && { node: list }, remark(consequence ?? "This cannot be undone.")],
    save: () => send("DELETE", path, { query }),
  });
  if (answer) announce(`Deleted ${what}.`);
  return Boolean(answer);
}
