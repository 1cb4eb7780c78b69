import { ROLE_LABELS, account, spellGroups } from "../core/account.js";
import { ApiError, forgetToken, send } from "../core/api.js";
import { byId, element, setText } from "../core/dom.js";
import { showMessage } from "../editing/dialog.js";
import { remark, textField } from "../editing/fields.js";
import { openForm } from "../editing/form-dialog.js";
import { Mistake, hasCode } from "../editing/refusal.js";
import { newPasswordFields, newPasswordIn } from "./passwords.js";
import { endingTheSession, leave, tellOtherTabs } from "./session-watch.js";
import { askToSignIn, closeSignIn } from "./sign-in.js";

async function signIn() {
  byId("app").hidden = true;
  if (await askToSignIn({ local: account })) {
    leave();
    return;
  }
  closeSignIn();
  byId("app").hidden = false;
  byId("offer-sign-in").focus();
}

async function signOut() {
  forgetToken();
  try {
    await endingTheSession(send("DELETE", "session"));
  } catch (error) {
    // Only the server can take a user's cookie away.
    const hadEnded = error instanceof ApiError && error.status === 401;
    if (account.kind === "user" && !hadEnded) {
      const advice = "The server could not sign you out. Try again in a moment.";
      showMessage("You are still signed in", element("p", {}, advice));
      return;
    }
  }
  tellOtherTabs("signed-out");
  leave({ dropsAddress: true });
}

function changePassword() {
  // It tells a password manager whose password this is.
  const owner = element("input", { autocomplete: "username", value: account.name ?? "" });
  return openForm({
    title: "Change your password",
    submit: "Change password",
    fields: () => [
      { node: owner, shownIf: () => false },
      textField({
        name: "current",
        label: "Current password",
        type: "password",
        required: true,
        attributes: { autocomplete: "current-password" },
      }),
      ...newPasswordFields("New password"),
      remark("You will be signed out everywhere, and can sign in with the new one."),
    ],
    async save(values) {
      const body = { current_password: values.current, new_password: newPasswordIn(values) };
      await endingTheSession(send("PUT", "session/password", { body })).catch((error) => {
        const isWrong = hasCode(error, "wrong_password");
        throw isWrong ? new Mistake("The current password is wrong.") : error;
      });
      tellOtherTabs("password-changed");
      leave({ farewell: "Your password has been changed. Sign in with the new one." });
    },
  });
}

/** Who is signed in, at the end of the top bar; or else the offer to sign in. */
export function startAccountMenu() {
  const isToken = account.kind === "token";
  const name = account.name ?? "Read token";
  byId("offer-sign-in").hidden = account.kind !== "local";
  byId("account").hidden = account.kind === "local";
  byId("change-password").hidden = isToken;
  setText(byId("account-label"), name);
  setText(byId("account-name"), name);
  setText(byId("account-role"), isToken ? "A token, which only reads" : ROLE_LABELS[account.role]);
  setText(byId("account-groups"), spellGroups(account.groups));

  byId("offer-sign-in").addEventListener("click", signIn);
  byId("sign-out").addEventListener("click", signOut);
  byId("change-password").addEventListener("click", () => {
    byId("account-menu").hidePopover();
    changePassword();
  });
}
