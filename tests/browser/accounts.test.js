import assert from "node:assert/strict";
import { DAY, DUOMO, addVehicle, store, workingMorning } from "./support/fixtures.js";
import {
  HOSTILE,
  expectNoMarkup,
  expectRefusal,
  fillForm,
  openSection,
  press,
  refusalsAndRestarts,
  restartAndReload,
  rowsOf,
  sendAs,
  signIn,
  signOut,
  submitForm,
  withoutWebGl,
} from "./support/people.js";
import { eventually, expectText, expectTexts, scenario } from "./support/scenario.js";
import { passwordOf } from "./support/server.js";

const CLOSED = "[web]\nrequire_token = true";

async function typeIn(page, name, password = passwordOf(name)) {
  const form = page.locator("#password-form");
  await form.getByLabel("Name").fill(name);
  await form.getByLabel("Password").fill(password);
  await press(form, "Sign in");
}

/** A tab that the page takes for hidden, so that it holds no stream and polls nothing. */
async function openHiddenTab(page, address) {
  const tab = await page.context().newPage();
  await tab.goto(address);
  await expectText(tab.locator("#connection"), /Live/);
  await tab.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
  });
  return tab;
}

async function expectCleared(tab) {
  await tab.locator("#password-form").waitFor();
  assert.doesNotMatch(await tab.content(), /secret-van/);
}

scenario(
  "a user signs in over the network, changes their password and signs out",
  { settings: CLOSED, expectedErrors: refusalsAndRestarts(401, 403) },
  async ({ server, page }) => {
    await withoutWebGl(page.context());
    await server.addUser("vera", "viewer");
    await page.goto(`${server.lanWeb}/#/map?q=secret`);
    await expectText(page.locator("#clear-text-warning"), /not encrypted/);
    await typeIn(page, HOSTILE, HOSTILE);
    await expectText(page.locator("#sign-in-error"), /name or password is wrong/);
    const status = await sendAs(server, "vera", "GET", "status");
    // A test's own listeners are all on loopback.
    await page.route("**/api/v1/status", async (route) => {
      const listen = { teltonika: "0.0.0.0:5027", ingest: "[::]:5055" };
      await route.fulfill({ json: { ...status, listen, tls: ["ingest"] } });
    });
    await typeIn(page, "vera");
    await expectText(
      page.locator("#first-tracker"),
      /Teltonika\s+depot\.test, port 5027\s+A phone/,
    );
    assert.equal(await page.getByLabel("Server URL").inputValue(), "https://depot.test:5055");
    await page.unrouteAll({ behavior: "wait" });
    await server.post({ device: "secret-van", ...DUOMO });
    await expectText(page.locator("#fleet-list"), /secret-van/);
    assert.equal(await page.locator("#password").inputValue(), "");
    assert.equal(await page.locator("#to-manage").isVisible(), false);

    await restartAndReload(server, page);
    const hidden = await openHiddenTab(page, server.lanWeb);
    await press(page, "Account");
    await expectText(page.locator("#account-menu"), /vera\s+Viewer\s+The whole depot/);
    await press(page, "Change password");
    const typed = { "Current password": "not this one", "New password": HOSTILE };
    const change = "Change password";
    await expectRefusal(
      page,
      { ...typed, "New password again": "another one" },
      change,
      /not the same/,
    );
    await expectRefusal(
      page,
      { "New password again": HOSTILE },
      change,
      /current password is wrong/,
    );
    await fillForm(page, { "Current password": passwordOf("vera") });
    await press(page.getByRole("dialog"), change);
    await expectText(page.locator("#sign-in-notice"), /password has been changed/);
    await expectCleared(hidden);

    await typeIn(page, "vera", HOSTILE);
    await expectText(hidden.locator("#fleet-list"), /secret-van/);
    await signOut(page);
    await expectCleared(page);
    await expectCleared(hidden);
    assert.equal(page.url(), `${server.lanWeb}/`);
  },
);

scenario(
  "on the server's own machine, a session's end is noticed without any refusal",
  {},
  async ({ server, page, open }) => {
    await withoutWebGl(page.context());
    await open();
    await expectText(page.locator("#first-tracker"), /Teltonika/);
    const guide = await page.locator("#first-tracker").innerText();
    assert.match(guide, new RegExp(`port ${server.teltonika.split(":")[1]}\\s+this machine only`));
    assert.doesNotMatch(guide, /GT06/);
    assert.equal(await page.getByLabel("Server URL").inputValue(), server.ingest);

    await press(page, "Sign in");
    await expectText(page.locator("#sign-in"), /no users yet.*users add NAME --role admin/s);
    assert.doesNotMatch(await page.locator("#sign-in").innerText(), /not encrypted/);
    await press(page, "Go on without signing in");
    await server.addUser("ada", "admin");
    await server.addUser("dan", "admin");
    await press(page, "Sign in");
    await typeIn(page, "dan");
    await page.getByRole("link", { name: "Manage" }).click();
    const hidden = await openHiddenTab(page, `${server.web}/#/manage?section=users`);

    const { users } = await sendAs(server, "ada", "GET", "users");
    const { name, version } = users.find((user) => user.name === "dan");
    const demoted = { name, version, role: "dispatcher", groups: [] };
    const saved = await sendAs(server, "ada", "PUT", "users", demoted);
    for (const tab of [page, hidden]) {
      await expectTexts(tab.locator("#manage-sections a"), ["Zones", "Rules", "Share links"]);
    }

    await sendAs(server, "ada", "DELETE", `users?name=dan&version=${saved.version}`);
    for (const tab of [page, hidden]) {
      await expectText(tab.locator("#sign-in-notice"), /signed out/);
    }
    await press(page, "Go on without signing in");
    await expectText(page.locator("#manage-purpose"), /sign in as a dispatcher or an admin/);
  },
);

// With no errors expected, any request that is refused fails this.
scenario("someone held to a group asks for nothing else", {}, async ({ server, page, open }) => {
  await withoutWebGl(page.context());
  await store(server, [...workingMorning("t1"), ...workingMorning("t2")]);
  await server.command("devices", "set", "t1", "--group", "North");
  await addVehicle(server, "Ours", "t1", "--group", "North");
  await addVehicle(server, "Theirs", "t2", "--group", "South");
  await server.addUser("nora", "admin", ["North"]);
  await server.addUser("ada", "admin");
  await signIn(server, page, "nora");

  await open(`#/map?vehicle=Ours&day=${DAY}`);
  await expectText(page.locator("#history-totals"), /10\.0 km/);
  await expectTexts(page.locator("#fleet-list .name"), ["Ours"]);
  await open(`#/logbook?date=${DAY}`);
  await expectText(page.locator("#logbook-rows"), /Ours/);
  await open(`#/reports?date=${DAY}`);
  await expectText(page.locator("#report-rows"), /Ours/);
  await open("#/events");
  await page.locator("#events-empty").waitFor();
  await open("#/operations");
  await expectText(page.locator("#dead-letters-note"), /None/);
  await expectText(page.locator("#operations-totals"), /of 1 in your groups/);
  assert.doesNotMatch(await page.locator("main").innerText(), /alarms|Disk|Failed connections/);

  await open("#/manage");
  const sections = ["Trackers", "Vehicles", "Zones", "Rules", "Share links", "Users", "Tokens"];
  await expectTexts(page.locator("#manage-sections a"), sections);
  await expectTexts(page.locator("#manage-section button:visible"), ["Edit"]);
  await press(page, "Edit t1");
  await submitForm(page, { Name: "Blue box" });
  await rowsOf(page, "Blue box").waitFor();

  await openSection(page, "Vehicles");
  await press(page, "Add vehicle");
  await expectTexts(page.getByRole("dialog").getByLabel("Group").locator("option"), ["North"]);
  await submitForm(page, { Name: HOSTILE }, "Add");
  await expectText(rowsOf(page, HOSTILE), /North/);
  await expectNoMarkup(page);

  await openSection(page, "Users");
  await press(page, "Add user");
  await submitForm(page, { Name: "ned", Password: HOSTILE, "Password again": HOSTILE }, "Add");
  await expectText(rowsOf(page, "ned"), /Viewer\s+North/);
  assert.equal(await page.getByRole("button", { name: "Edit ada" }).count(), 0);

  await openSection(page, "Tokens");
  await press(page, "Make token");
  await submitForm(page, { Name: "Wall" }, "Make token");
  await press(page.getByRole("dialog"), "Close");
  await expectText(rowsOf(page, "Wall"), /Reading\s+North/);
  await eventually(async () => assert.doesNotMatch(await page.content(), /Theirs|South/));
});
