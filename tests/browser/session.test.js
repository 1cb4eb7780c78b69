import assert from "node:assert/strict";
import { DUOMO, OVER_FLORENCE, STATION, downloadFrom, store } from "./support/fixtures.js";
import { expectColour, expectMarker, paletteOf } from "./support/map.js";
import { expectText, scenario } from "./support/scenario.js";

// Chromium itself logs each refused or failed request as an error.
const WITH_TOKENS = { settings: "[web]\nrequire_token = true", expectedErrors: /status of 401/ };

async function signIn(page, token) {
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

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Read token").waitFor();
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

scenario(
  "the app recovers from a server restart",
  { expectedErrors: /net::ERR_(CONNECTION_|INCOMPLETE_CHUNKED|EMPTY_RESPONSE|SOCKET_NOT)/ },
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
