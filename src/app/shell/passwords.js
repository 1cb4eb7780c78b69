// What every form that takes a password shares.
/** @import { Field, Values } from "../editing/fields.js" */
import { remark, textField } from "../editing/fields.js";
import { Mistake } from "../editing/refusal.js";

export const CLEAR_TEXT_WARNING =
  "This connection is not encrypted, so others on the network could read a password. Whoever runs the server can turn on HTTPS.";

const LENGTHS = { minlength: 8, maxlength: 256 };

/**
 * A new password, typed twice.
 * @param {string} label
 * @param {Field["shownIf"]} [shownIf]
 */
export function newPasswordFields(label, shownIf) {
  const both = /** @type {const} */ ({
    type: "password",
    required: true,
    attributes: { ...LENGTHS, autocomplete: "new-password" },
    shownIf,
  });
  return [
    textField({ ...both, name: "password", label, hint: "At least 8 characters." }),
    textField({ ...both, name: "repeated", label: `${label} again` }),
    !isSecureContext && remark(CLEAR_TEXT_WARNING, { isWarning: true, shownIf }),
  ];
}

/**
 * @param {Values} values
 * @returns {string | undefined} Undefined if the fields were hidden.
 */
export function newPasswordIn({ password, repeated }) {
  if (password !== repeated) throw new Mistake("The two passwords are not the same.");
  return password;
}
