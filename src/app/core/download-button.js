/** @import { Query } from "./api.js" */
import { download, explainFailure } from "./api.js";
import { element, icon, setText } from "./dom.js";

/**
 * A button that is busy until its file has come, which for a large fleet takes a while.
 * @param {string} label
 * @param {() => {path: string, query: Query, fileName: string}} describeFile
 * @param {Element} note Where a failure is explained.
 */
export function downloadButton(label, describeFile, note) {
  const button = element("button", { "aria-label": `Download ${label}` }, icon("download"), label);
  button.addEventListener("click", async ({ detail: clicks }) => {
    // A small file has come before the second half of a double click.
    if (button.ariaDisabled || clicks > 1) return;
    // Not `disabled`, which would drop the keyboard's focus.
    button.ariaDisabled = "true";
    setText(note, "");
    try {
      const { path, query, fileName } = describeFile();
      await download(path, query, fileName);
      setText(note, "");
    } catch (error) {
      setText(note, `The download failed. ${explainFailure(error)}`);
    } finally {
      button.ariaDisabled = null;
    }
  });
  return button;
}
