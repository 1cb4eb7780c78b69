// Browsers that block site data throw on any use of storage; the app then merely forgets.

/** @param {string} key */
export function recall(key) {
  try {
    return sessionStorage.getItem(`trackyard.${key}`) ?? localStorage.getItem(`trackyard.${key}`);
  } catch {
    return null;
  }
}

/**
 * @param {string} key
 * @param {string | null} value Null forgets.
 * @param {"tab" | "device"} scope
 */
export function remember(key, value, scope = "device") {
  try {
    for (const storage of [sessionStorage, localStorage]) storage.removeItem(`trackyard.${key}`);
    const storage = scope === "tab" ? sessionStorage : localStorage;
    if (value !== null) storage.setItem(`trackyard.${key}`, value);
  } catch {
    // See above.
  }
}
