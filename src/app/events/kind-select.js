import { amend, watchAddress } from "../core/address.js";
import { element, setChildren, setValue } from "../core/dom.js";
import { KIND_LABELS, URGENT_KINDS } from "./kinds.js";

const CHOICES = new Map([
  ["", "All kinds"],
  [URGENT_KINDS.join(), "SOS, crash or power cut"],
  ...KIND_LABELS,
]);

/**
 * Ties a drop-down to `kind` in the address, which may list several.
 * @param {HTMLSelectElement} select
 */
export function startKindSelect(select) {
  watchAddress(
    ({ params }) => params.kind ?? "",
    (chosen) => {
      const labels = chosen.split(",").map((kind) => KIND_LABELS.get(kind) ?? kind);
      const choices = new Map(CHOICES);
      if (!choices.has(chosen)) choices.set(chosen, labels.join(", "));
      const options = [...choices].map(([value, label]) => element("option", { value }, label));
      setChildren(select, options);
      setValue(select, chosen);
    },
  );
  select.addEventListener("change", () => amend({ kind: select.value }));
}
