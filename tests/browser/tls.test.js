import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { LAN_HOST, PATIENCE_MS, launchBrowser } from "./support/browser.js";
import { press, withoutWebGl } from "./support/people.js";
import { eventually, expectText } from "./support/scenario.js";
import { Server, passwordOf } from "./support/server.js";

const SETTINGS = `web.require_token = true
tls.certificate = "fullchain.pem"
tls.key = "key.pem"`;

/** Makes a certificate, and starts a browser that is told to trust that one alone. */
async function browserForNewCertificate(t, server) {
  const options = ["--replace", "--name", LAN_HOST, "--json"];
  const { certificate } = JSON.parse(await server.command("tls", "self-signed", ...options));
  const home = await mkdtemp(join(tmpdir(), "trackyard-home-"));
  const store = join(home, ".pki", "nssdb");
  await mkdir(store, { recursive: true });
  const certutil = (...words) => promisify(execFile)("certutil", ["-d", `sql:${store}`, ...words]);
  await certutil("-N", "--empty-password");
  await certutil("-A", "-n", "depot", "-t", "P,,", "-i", certificate);
  const browser = await launchBrowser({ HOME: home });
  t.after(async () => {
    await browser.close();
    await rm(home, { recursive: true, force: true });
  });
  return browser;
}

async function newPage(browser, storageState) {
  const context = await browser.newContext({ storageState });
  context.setDefaultTimeout(PATIENCE_MS);
  await withoutWebGl(context);
  return context.newPage();
}

test("Chromium accepts HTTPS across a change of certificate", async (t) => {
  const server = await Server.create({ settings: SETTINGS });
  t.after(() => server.remove());
  await server.writeSettings();
  const first = await browserForNewCertificate(t, server);
  await server.start();
  await server.addUser("ada", "admin");

  const page = await newPage(first);
  await page.goto(server.lanWeb.replace("https:", "http:"));
  assert.equal(new URL(page.url()).origin, server.lanWeb);
  await page.getByLabel("Name", { exact: true }).fill("ada");
  await page.getByLabel("Password", { exact: true }).fill(passwordOf("ada"));
  await press(page, "Sign in");
  await expectText(page.locator("#connection"), /Live/);
  const cookies = await page.context().cookies();
  assert.deepEqual(
    cookies.map(({ secure, httpOnly }) => secure && httpOnly),
    [true, true],
  );

  const second = await browserForNewCertificate(t, server);
  const pageAfter = await newPage(second, await page.context().storageState());
  await eventually(() => pageAfter.goto(server.lanWeb));
  await expectText(pageAfter.locator("#connection"), /Live/);
  await assert.rejects((await newPage(first)).goto(server.lanWeb), /ERR_CERT_AUTHORITY_INVALID/);
});
