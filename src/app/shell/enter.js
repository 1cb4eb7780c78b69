/** @import { BaseMap, Status } from "../core/types.js" */
import { setAccount } from "../core/account.js";
import { explainFailure, forgetToken, get, session } from "../core/api.js";
import { byId, setText } from "../core/dom.js";
import { askWhoIsSignedIn, listenToOtherTabs, takeFarewell } from "./session-watch.js";
import { TOKEN_REFUSED, askToSignIn, closeSignIn } from "./sign-in.js";

const RETRY_MS = 2000;
const NO_COOKIE = "The browser did not keep you signed in. Allow cookies for this address.";

/** Asks for a password or a token until the server knows who this is. */
async function identify() {
  let account = await askWhoIsSignedIn();
  let notice = takeFarewell();
  if (notice && account?.kind === "local") {
    const hasSignedIn = await askToSignIn({ notice, local: account });
    if (hasSignedIn) account = await askWhoIsSignedIn();
  }
  let complaint = "";
  while (!account) {
    const way = session.token ? "token" : "password";
    if (session.token) {
      forgetToken();
      complaint = TOKEN_REFUSED;
      // A cookie may do instead, or this machine may need nothing.
      account = await askWhoIsSignedIn();
      if (account) break;
    }
    await askToSignIn({ way, complaint, notice });
    account = await askWhoIsSignedIn();
    complaint = NO_COOKIE;
    notice = "";
  }
  return account;
}

/**
 * Waits until the server answers, and lets this page in.
 * @returns {Promise<{firstStatus: Status, baseMap: BaseMap}>}
 */
export async function enter() {
  listenToOtherTabs();
  for (;;) {
    try {
      setAccount(await identify());
      const [status, map] = await Promise.all([get("status"), get("map")]);
      byId("starting").hidden = true;
      closeSignIn();
      return { firstStatus: status.body, baseMap: map.body };
    } catch (error) {
      closeSignIn();
      byId("starting").hidden = false;
      setText(byId("starting"), `${explainFailure(error)} Trying again…`);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}
