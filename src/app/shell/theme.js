import { byId, setPressed } from "../core/dom.js";
import { Signal } from "../core/signal.js";
import { recall, remember } from "../core/storage.js";

/** @typedef {"light" | "dark"} Theme */

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** @returns {Theme} */
const systemTheme = () => (systemIsDark.matches ? "dark" : "light");

function preferredTheme() {
  const chosen = recall("theme");
  return chosen === "light" || chosen === "dark" ? chosen : systemTheme();
}

export const theme = new Signal(preferredTheme());

export function startTheme() {
  const button = byId("theme");
  theme.watch((name) => {
    document.documentElement.dataset.theme = name;
    setPressed(button, name === "dark");
  });
  systemIsDark.addEventListener("change", () => theme.set(preferredTheme()));
  button.addEventListener("click", () => {
    theme.set(theme.value === "dark" ? "light" : "dark");
    // Choosing what the system has goes back to following the system.
    remember("theme", theme.value === systemTheme() ? null : theme.value);
  });
}
