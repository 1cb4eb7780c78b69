/** @import { BaseMap, Status } from "../core/types.js" */
import { ApiError, explainFailure, get, session } from "../core/api.js";
import { byId, setText } from "../core/dom.js";
import { remember } from "../core/storage.js";

/** Carries a sign-out to the other tabs, each of which has its own copy of the token. */
const signOuts = new BroadcastChannel("trackyard.sign-out");
const RETRY_MS = 2000;
const REFUSED = "That token was not accepted. It must be a read token that has not been revoked.";

/**
 * Waits until the server answers, asking for a token if it wants one.
 * @returns {Promise<{firstStatus: Status, baseMap: BaseMap}>}
 */
export async function enter() {
  signOuts.addEventListener("message", () => {
    remember("token", null);
    if (session.token) location.reload();
  });
  for (;;) {
    try {
      const firstStatus = (await get("status")).body;
      const baseMap = (await get("map")).body;
      byId("starting").hidden = byId("sign-in").hidden = true;
      offerSignOut();
      return { firstStatus, baseMap };
    } catch (error) {
      if (error instanceof ApiError && [401, 403].includes(error.status)) {
        await askForToken(session.token ? REFUSED : "");
      } else {
        byId("sign-in").hidden = true;
        byId("starting").hidden = false;
        setText(byId("starting"), `${explainFailure(error)} Trying again…`);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }
}

/** @param {string} complaint */
async function askForToken(complaint) {
  const input = byId("token", HTMLInputElement);
  remember("token", null);
  byId("starting").hidden = true;
  byId("sign-in").hidden = false;
  setText(byId("sign-in-error"), complaint);
  input.focus();
  input.select();

  await new Promise((resolve) => {
    byId("sign-in-form").onsubmit = (event) => {
      event.preventDefault();
      // Anything else cannot be sent in a header.
      if (/^[!-~]+$/.test(input.value.trim())) resolve(null);
      else setText(byId("sign-in-error"), REFUSED);
    };
  });
  session.token = input.value.trim();
  remember("token", session.token, byId("remember", HTMLInputElement).checked ? "device" : "tab");
}

/** Leaving goes through a reload, so that nothing of the fleet stays in the page. */
function offerSignOut() {
  byId("token", HTMLInputElement).value = "";
  session.refused.set(false);
  session.refused.watch((refused) => refused && location.reload());

  const button = byId("sign-out");
  button.hidden = !session.token;
  button.addEventListener("click", () => {
    remember("token", null);
    signOuts.postMessage(null);
    location.reload();
  });
}
