import { element, icon, setText } from "../core/dom.js";
import { uniqueId } from "./dialog.js";

/**
 * @param {HTMLInputElement} input
 * @returns {Promise<boolean>} Whether its text is on the clipboard.
 */
async function copyFrom(input) {
  input.select();
  try {
    await navigator.clipboard.writeText(input.value);
    return true;
  } catch {
    // A page that came over plain HTTP from another machine has no `navigator.clipboard`.
    return document.execCommand("copy");
  }
}

/**
 * Text to be taken elsewhere, with a button that copies it.
 * @param {string} label
 * @param {string} text
 */
export function copyField(label, text) {
  const input = element("input", { id: uniqueId(), readonly: "", value: text });
  const button = element("button", { type: "button" }, icon("copy"), "Copy");
  const outcome = element("small", { role: "status" });
  input.addEventListener("focus", () => input.select());
  button.addEventListener("click", async () => {
    const isCopied = await copyFrom(input);
    setText(outcome, isCopied ? "Copied." : "It is selected: copy it with Ctrl+C or the menu.");
  });
  return element(
    "div",
    { class: "field copy-field" },
    element("label", { for: input.id }, label),
    element("div", { class: "row" }, input, button),
    outcome,
  );
}
