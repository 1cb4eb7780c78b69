/**
 * A value whose changes others can follow.
 * @template T
 */
export class Signal {
  /** @type {((value: T) => void)[]} */
  #listeners = [];

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {T} value */
  set(value) {
    if (value === this.value) return;
    this.value = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** @param {(value: T) => void} listener Called now, and after each change. */
  watch(listener) {
    this.#listeners.push(listener);
    listener(this.value);
  }
}
