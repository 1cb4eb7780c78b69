import assert from "node:assert/strict";
import { CONNECTION_ERRORS, expectText } from "./scenario.js";
import { passwordOf } from "./server.js";

/** Markup, quotes, a path, a formula, right-to-left text and an emoji. */
export const HOSTILE = `=cmd|<img src=x>"'../שלום🚚`;

/** What Chromium logs across a restart, and for a refusal with one of these statuses. */
export function refusalsAndRestarts(...statuses) {
  const refusals = statuses.map((status) => `status of ${status}`);
  return new RegExp([CONNECTION_ERRORS.source, ...refusals].join("|"));
}

/** Pages then load much faster, and have no map. */
export function withoutWebGl(context) {
  return context.addInitScript(() => {
    const { getContext } = HTMLCanvasElement.prototype;
    HTMLCanvasElement.prototype.getContext = function (kind, ...options) {
      return kind === "2d" ? getContext.call(this, kind, ...options) : null;
    };
  });
}

/** Gives the page's browser a user's cookie, without the form. Open a page after it. */
export async function signIn(server, page, name) {
  const data = { name, password: passwordOf(name) };
  const headers = { Origin: server.web };
  const response = await page.request.post(`${server.web}/api/v1/session`, { data, headers });
  assert.equal(response.status(), 200, await response.text());
}

/** A second person's change: it is made as `name`, apart from any browser. Gives the answer. */
export async function sendAs(server, name, method, path, body) {
  const ask = (verb, where, json, cookie = "") =>
    fetch(`${server.web}/api/v1/${where}`, {
      method: verb,
      headers: { "Content-Type": "application/json", Origin: server.web, Cookie: cookie },
      body: json && JSON.stringify(json),
    });
  const signedIn = await ask("POST", "session", { name, password: passwordOf(name) });
  const [cookie] = signedIn.headers.get("Set-Cookie").split(";");
  const response = await ask(method, path, body, cookie);
  const text = await response.text();
  assert.ok(response.ok, text);
  return text && JSON.parse(text);
}

/** Sets the open dialog's fields, by their labels. A drop-down takes its option's label. */
export async function fillForm(page, values) {
  for (const [label, value] of Object.entries(values)) {
    const field = page
      .getByRole("dialog")
      .getByLabel(label, { exact: true })
      .filter({ visible: true });
    const isSelect = await field.evaluate((node) => node.tagName === "SELECT");
    if (typeof value === "boolean") await field.setChecked(value);
    else if (isSelect) await field.selectOption({ label: value });
    else await field.fill(value);
  }
}

export function press(scope, name) {
  return scope.getByRole("button", { name, exact: true }).click();
}

/** Fills the open dialog, presses its button, and waits until it has closed. */
export async function submitForm(page, values, button = "Save") {
  await fillForm(page, values);
  const dialog = await page.getByRole("dialog").elementHandle();
  await press(page.getByRole("dialog"), button);
  await dialog.waitForElementState("hidden");
}

/** Fills the open dialog and presses its button, which must leave it open with this complaint. */
export async function expectRefusal(page, values, button, complaint) {
  await fillForm(page, values);
  await press(page.getByRole("dialog"), button);
  await expectText(page.getByRole("dialog").getByRole("alert"), complaint);
}

export async function signOut(page) {
  await press(page, "Account");
  await press(page, "Sign out");
}

/** Opens a section of Manage as "ada", an admin of the whole depot, with no map to draw. */
export async function manageAsAdmin({ server, page, open }, section) {
  await server.addUser("ada", "admin");
  await withoutWebGl(page.context());
  await signIn(server, page, "ada");
  await open(`#/manage?section=${section}`);
}

/** The rows of the open section of Manage, or those of them that have some text. */
export const rowsOf = (page, text) => page.locator(".records tbody tr").filter({ hasText: text });

export function openSection(page, name) {
  return page.locator("#manage-sections").getByRole("link", { name, exact: true }).click();
}

/** What is shown after this was read from the disk, by a session that outlived the restart. */
export async function restartAndReload(server, page) {
  await server.restart();
  await page.reload();
}

/** HOSTILE's image would be the only one in the page but for the logo. */
export async function expectNoMarkup(page) {
  assert.equal(await page.locator('img[src="x"]').count(), 0);
}
