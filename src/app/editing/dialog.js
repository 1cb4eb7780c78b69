/** @import { Child } from "../core/dom.js" */
import { element } from "../core/dom.js";

let lastId = 0;

/** An id that ties a label or a hint to its element. */
export const uniqueId = () => `editing-${++lastId}`;

/**
 * Opens a modal dialog, which leaves the page when it is closed. A click beside it does not close
 * it, since that would lose what was typed.
 * @param {string} title
 * @param {Child[]} content
 */
export function openDialog(title, ...content) {
  const heading = element("h2", { id: uniqueId() }, title);
  const dialog = element("dialog", { "aria-labelledby": heading.id }, heading, ...content);
  // The map's own keys must not act behind it.
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<void>}
 */
export function whenClosed(dialog) {
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve()));
}

/**
 * Says something that must be read before going on.
 * @param {string} title
 * @param {Child[]} content
 */
export function showMessage(title, ...content) {
  const close = element("button", { class: "primary" }, "Close");
  const footer = element("footer", {}, close);
  return whenClosed(openDialog(title, element("form", { method: "dialog" }, ...content, footer)));
}
