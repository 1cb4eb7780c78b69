import { byId } from "../core/dom.js";

const SHOWN_MS = 5000;
let timer = 0;

/**
 * Says briefly, at the foot of the page, that something was done.
 * @param {string} text
 */
export function announce(text) {
  const notice = byId("notice");
  notice.textContent = text;
  clearTimeout(timer);
  timer = setTimeout(() => notice.replaceChildren(), SHOWN_MS);
}
