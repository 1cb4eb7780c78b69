// The page that asks for a name and a password, or for a read token.
import { send, session } from "../core/api.js";
import { byId, setText } from "../core/dom.js";
import { remember } from "../core/storage.js";
import { explainRefusal, hasCode } from "../editing/refusal.js";
import { CLEAR_TEXT_WARNING } from "./passwords.js";
import { tellOtherTabs } from "./session-watch.js";

export const TOKEN_REFUSED =
  "That token was not accepted. It must be a read token that has not expired or been revoked.";

/** @param {"password" | "token"} way */
function showForm(way) {
  byId("password-form").hidden = way !== "password";
  byId("token-form").hidden = way !== "token";
  byId(way === "token" ? "token" : "user-name").focus();
}

/** @param {string} text */
const complain = (text) => setText(byId("sign-in-error"), text);

async function trySigningIn() {
  const name = byId("user-name", HTMLInputElement).value.trim();
  const password = byId("password", HTMLInputElement);
  const button = byId("sign-in-button");
  if (button.ariaDisabled) return false;
  button.ariaDisabled = "true";
  complain("");
  try {
    await send("POST", "session", { body: { name, password: password.value } });
    tellOtherTabs("signed-in");
    return true;
  } catch (error) {
    const isWrong = hasCode(error, "wrong_password");
    complain(isWrong ? "That name or password is wrong." : explainRefusal(error));
    password.focus();
    password.select();
    return false;
  } finally {
    button.ariaDisabled = null;
  }
}

function takeToken() {
  const token = byId("token", HTMLInputElement).value.trim();
  // Anything else cannot be sent in a header.
  if (!/^[!-~]+$/.test(token)) {
    complain(TOKEN_REFUSED);
    return false;
  }
  session.token = token;
  remember("token", token, byId("remember", HTMLInputElement).checked ? "device" : "tab");
  return true;
}

/**
 * @param {object} situation
 * @param {"password" | "token"} [situation.way] The form to begin with.
 * @param {string} [situation.complaint]
 * @param {string} [situation.notice] Why it is being asked.
 * @param {{has_users: boolean}} [situation.local] Given if reading needs no signing in here.
 * @returns {Promise<boolean>} False if they chose to go on without.
 */
export function askToSignIn({ way = "password", complaint = "", notice = "", local }) {
  byId("starting").hidden = true;
  byId("sign-in").hidden = false;
  byId("use-token").hidden = Boolean(local);
  byId("skip-sign-in").hidden = !local;
  byId("first-admin").hidden = local?.has_users === true;
  byId("no-users").hidden = local?.has_users !== false;
  setText(byId("sign-in-notice"), notice);
  setText(byId("clear-text-warning"), isSecureContext ? "" : CLEAR_TEXT_WARNING);
  complain(complaint);
  showForm(way);

  return new Promise((resolve) => {
    byId("use-token").onclick = () => showForm("token");
    byId("use-password").onclick = () => showForm("password");
    byId("skip-sign-in").onclick = () => resolve(false);
    byId("password-form").onsubmit = async (event) => {
      event.preventDefault();
      if (await trySigningIn()) resolve(true);
    };
    byId("token-form").onsubmit = (event) => {
      event.preventDefault();
      if (takeToken()) resolve(true);
    };
  });
}

export function closeSignIn() {
  byId("sign-in").hidden = true;
  byId("password-form", HTMLFormElement).reset();
  byId("token-form", HTMLFormElement).reset();
}
