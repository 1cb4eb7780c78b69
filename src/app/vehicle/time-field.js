import { address } from "../core/address.js";
import { byId, setValue } from "../core/dom.js";
import { periodOf } from "../core/period.js";
import { fromWallTime, toWallMinute } from "../core/time.js";

/** The field in which a time is typed: a time of day for a day, with its date for a range. */
export class TimeField {
  #input = byId("go-to-time", HTMLInputElement);
  #shownTime = 0;

  /** @param {(time: number) => void} onTime Given only times within the period. */
  constructor(onTime) {
    const input = this.#input;
    const submit = () => {
      const { day, start, end } = periodOf(address.value.params);
      if (!input.value || !input.validity.valid) return;
      const typed = this.#nearestInstant(day ? `${day}T${input.value}` : input.value);
      onTime(Math.min(Math.max(typed, start), end - 1));
    };
    input.addEventListener("change", submit);
    input.addEventListener("keydown", ({ key }) => {
      if (key === "Enter" && input.reportValidity()) submit();
    });
  }

  /** @param {number | null} time */
  show(time) {
    this.#shownTime = time ?? 0;
    const input = this.#input;
    const { day, start, end } = periodOf(address.value.params);
    const type = day ? "time" : "datetime-local";
    // Typing in it is left alone.
    if (input.type === type && input === document.activeElement) return;
    if (input.type !== type) input.type = type;
    input.min = day ? "" : toWallMinute(start);
    input.max = day ? "" : toWallMinute(end - 1);
    if (!day) setValue(input, toWallMinute(time ?? start));
    else setValue(input, time === null ? "" : toWallMinute(time).slice(11));
  }

  /**
   * In the repeated hour, typing stays on the side of the change that is being replayed.
   * @param {string} wallTime
   */
  #nearestInstant(wallTime) {
    const first = fromWallTime(wallTime, "first");
    const last = fromWallTime(wallTime, "last");
    return this.#shownTime > (first + last) / 2 ? last : first;
  }
}
