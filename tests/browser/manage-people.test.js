import assert from "node:assert/strict";
import {
  HOSTILE,
  expectNoMarkup,
  expectRefusal,
  fillForm,
  manageAsAdmin,
  openSection,
  press,
  refusalsAndRestarts,
  restartAndReload,
  rowsOf,
  sendAs,
  submitForm,
  withoutWebGl,
} from "./support/people.js";
import { expectText, expectTexts, scenario } from "./support/scenario.js";
import { passwordOf } from "./support/server.js";

const twice = (label, password) => ({ [label]: password, [`${label} again`]: password });

scenario(
  "users are added, changed and deleted, and the audit log says by whom",
  { expectedErrors: refusalsAndRestarts(409) },
  async (context) => {
    const { server, page } = context;
    await server.command("vehicles", "add", "Bus", "--group", "North");
    await manageAsAdmin(context, "users");
    await server.addUser("bob", "admin");
    await expectText(rowsOf(page, "ada"), /You/);
    assert.equal(await rowsOf(page, "ada").getByRole("button").count(), 0);

    await press(page, "Add user");
    assert.equal(await page.getByRole("dialog").getByLabel("Sees").inputValue(), "");
    const user = { Name: "bob", Role: "Dispatcher", Sees: "Only some groups" };
    await fillForm(page, { ...user, ...twice("Password", "a first password") });
    await expectRefusal(page, {}, "Add", /at least one group/);
    await expectRefusal(page, { North: true, "A new group": HOSTILE }, "Add", /bob/);
    await submitForm(page, { Name: HOSTILE }, "Add");
    await expectText(rowsOf(page, "Dispatcher"), /North/);

    await press(page, `Edit ${HOSTILE}`);
    await page.getByRole("dialog").waitFor();
    const { users } = await sendAs(server, "bob", "GET", "users");
    const { name, groups, version } = users.find((each) => each.name === HOSTILE);
    assert.deepEqual(groups.toSorted(), [HOSTILE, "North"]);
    await sendAs(server, "bob", "PUT", "users", { name, role: "viewer", groups, version });
    await expectRefusal(page, { Role: "Admin" }, "Save", /Somebody else changed this/);
    await press(page, "Load their version");
    await expectText(page.getByRole("dialog"), /This is their version/);
    const reset = { "Set a new password": true, ...twice("New password", passwordOf(HOSTILE)) };
    await submitForm(page, { [HOSTILE]: false, ...reset });

    await restartAndReload(server, page);
    await expectText(rowsOf(page, HOSTILE), /Viewer\s+North\s+\d/);
    assert.deepEqual((await sendAs(server, HOSTILE, "GET", "session")).groups, ["North"]);
    await press(page, `Delete ${HOSTILE}`);
    await submitForm(page, {}, "Delete");
    await expectTexts(rowsOf(page).locator("th"), ["ada\nYou", "bob"]);

    await openSection(page, "Audit log");
    await expectText(rowsOf(page).first(), /ada\s+in the browser\s+User deleted\s+=cmd/);
    await expectText(rowsOf(page, "Bus"), /with a command/);
    await expectNoMarkup(page);
    assert.doesNotMatch(await page.content(), /a first password|the password of/);
    await page.getByLabel("Search changes").fill("bob שלום");
    await expectText(rowsOf(page).first(), /bob\s+in the browser/);
  },
);

scenario(
  "a token is shown once, is copied over plain HTTP, and is revoked",
  { settings: "[web]\nrequire_token = true", expectedErrors: refusalsAndRestarts(401) },
  async ({ server, page }) => {
    const dialog = page.getByRole("dialog");
    async function statusWith(token) {
      const headers = { Authorization: `Bearer ${token}` };
      return (await fetch(`${server.web}/api/v1/status`, { headers })).status;
    }
    await server.addUser("ada", "admin");
    await server.addUser("bob", "admin");
    await withoutWebGl(page.context());
    await page.goto(`${server.lanWeb}/#/manage?section=tokens`);
    await page.locator("#user-name").fill("ada");
    await page.locator("#password").fill(passwordOf("ada"));
    await page.keyboard.press("Enter");

    await press(page, "Make token");
    await submitForm(page, { Name: HOSTILE, Expires: "In a week" }, "Make token");
    const secret = await dialog.getByLabel("Token", { exact: true }).inputValue();
    assert.equal(await statusWith(secret), 200);
    assert.equal(await page.evaluate(() => navigator.clipboard), undefined);
    await press(dialog, "Copy");
    await expectText(dialog.getByRole("status"), /Copied/);
    await press(dialog, "Close");
    const search = page.getByLabel("Search tokens");
    await search.press("Control+V");
    assert.equal(await search.inputValue(), secret);
    await search.clear();
    assert.ok(!(await page.content()).includes(secret));

    await press(page, "Make token");
    await fillForm(page, { Name: "Phones", For: "Sending positions" });
    await expectText(dialog, /cannot be undone/);
    await press(dialog, "Make token");
    assert.equal((await sendAs(server, "bob", "GET", "tokens")).tokens.length, 1);
    await submitForm(page, { "Shut out every phone that has no token": true }, "Make token");
    await press(dialog, "Close");
    await sendAs(server, "bob", "POST", "tokens", { scope: "read", name: "Bob's wall" });

    await restartAndReload(server, page);
    await rowsOf(page, "Bob's wall").waitFor();
    await expectText(rowsOf(page, "Phones"), /Sending positions.*Never/s);
    await press(page, `Revoke ${HOSTILE}`);
    await expectNoMarkup(page);
    await submitForm(page, {}, "Revoke");
    await expectText(rowsOf(page, HOSTILE), /Revoked/);
    assert.equal(await statusWith(secret), 401);
  },
);
