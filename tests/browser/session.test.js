import assert from "node:assert/strict";
import { DUOMO, OVER_FLORENCE, STATION, downloadFrom, store } from "./support/fixtures.js";
import { expectColour, expectMarker, paletteOf } from "./support/map.js";
import { signOut } from "./support/people.js";
import { CONNECTION_ERRORS, expectText, scenario } from "./support/scenario.js";

// Chromium itself logs each refused or failed request as an error.
const WITH_TOKENS = { settings: "[web]\nrequire_token = true", expectedErrors: /status of 401/ };

async function signIn(page, token) {
  await page.locator("#sign-in").waitFor();
  const useToken = page.getByRole("button", { name: "Use a token instead" });
  if (await useToken.isVisible()) await useToken.click();
  await page.getByLabel("Read token").fill(token);
  await page.getByRole("button", { name: "Sign in" }).click();
}

scenario("signing in takes a read token", WITH_TOKENS, async ({ server, page, open }) => {
  const { token } = await server.createReadToken();
  await server.post({ device: "van", ...DUOMO });
  await open(OVER_FLORENCE);

  for (const wrong of ["wrong", "şifre"]) {
    await signIn(page, wrong);
    await expectText(page.locator("#sign-in-error"), /not accepted/);
  }
  await signIn(page, token);
  await expectMarker(page, DUOMO);
  assert.ok(!page.url().includes(token));

  await page.reload();
  await page.getByRole("link", { name: "Reports" }).click();
  assert.match((await downloadFrom(page, "Download CSV")).text, /^device,/);
  await page.getByRole("link", { name: "Log book" }).click();
  await page.getByText("No trips").waitFor();
  assert.match((await downloadFrom(page, "Download CSV")).text, /vehicle,group,driver/);
  assert.match((await downloadFrom(page, "Download XLSX")).text, /^PK/);

  await signOut(page);
  await page.locator("#sign-in").waitFor();
  assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length), 0);
});

scenario("revoking a token signs its page out", WITH_TOKENS, async ({ server, page, open }) => {
  const { id, token } = await server.createReadToken();
  await open();
  await signIn(page, token);
  await expectText(page.locator("#connection"), /Live/);

  await server.command("token", "revoke", String(id));
  await page.getByText("That token was not accepted").waitFor();
});

scenario("signing out signs every tab out", WITH_TOKENS, async ({ server, page, open }) => {
  const { token } = await server.createReadToken();
  await open();
  const other = await page.context().newPage();
  await other.goto(server.web);
  for (const tab of [page, other]) {
    await signIn(tab, token);
    await expectText(tab.locator("#connection"), /Live/);
  }

  await signOut(page);
  await other.locator("#sign-in").waitFor();
  assert.equal(await other.evaluate(() => localStorage.length + sessionStorage.length), 0);
});

scenario(
  "eight windows all stay live",
  { device: { viewport: { width: 800, height: 400 } } },
  async ({ server, page }) => {
    await page.context().addInitScript(() => (HTMLCanvasElement.prototype.getContext = () => null));
    await store(server, [{ device: "van", ...DUOMO, speed_kmh: 30 }]);
    const windows = [];
    while (windows.length < 8) {
      const opened = await page.context().newPage();
      await opened.goto(server.web);
      await expectText(opened.locator("#connection"), /Live/);
      windows.push(opened);
    }

    // From here on, only the stream can tell them.
    await page.context().route("**/api/v1/devices", () => {});
    await server.post({ device: "van", ...STATION, speed_kmh: 44 });
    for (const each of windows) await expectText(each.locator("#fleet-list"), /44 km\/h/);
    await windows[0].getByRole("link", { name: "Reports" }).click();
    await expectText(windows[0].locator("#report-period"), /as of/);
  },
);

scenario(
  "the app recovers from a server restart",
  { expectedErrors: CONNECTION_ERRORS },
  async ({ server, page, open }) => {
    await store(server, [{ device: "van", ...DUOMO }]);
    await open(OVER_FLORENCE);
    await expectMarker(page, DUOMO);
    await expectColour(page, (await paletteOf(page)).land, 100_000);

    for (const [signal, from, to] of [
      ["SIGTERM", DUOMO, STATION],
      ["SIGKILL", STATION, DUOMO],
    ]) {
      await server.stop(signal);
      await page.getByText("Disconnected from the server").waitFor();
      await expectMarker(page, from);

      await server.start();
      await server.post({ device: "van", ...to });
      await page.locator("#disconnected").waitFor({ state: "hidden" });
      await expectMarker(page, to);
      await expectMarker(page, from, false);
    }
  },
);
