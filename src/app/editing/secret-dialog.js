/** @import { Child } from "../core/dom.js" */
import { element } from "../core/dom.js";
import { copyField } from "./copy-field.js";
import { showMessage } from "./dialog.js";

/**
 * Shows a token or a link that the server cannot show again.
 * @param {{title: string, label: string, secret: string, advice?: string, usage?: Child[]}} options
 * @returns {Promise<void>} Once it has closed.
 */
export function showSecret({ title, label, secret, advice, usage = [] }) {
  return showMessage(
    title,
    advice && element("p", {}, advice),
    ...usage,
    copyField(label, secret),
    element("p", { class: "note warning" }, "Copy it now. It cannot be shown again."),
  );
}
