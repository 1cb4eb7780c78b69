import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { PATIENCE_MS, launchBrowser } from "./browser.js";
import { Server } from "./server.js";

/** What Chromium logs when the server has gone. */
export const CONNECTION_ERRORS =
  /net::ERR_(CONNECTION_|INCOMPLETE_CHUNKED|EMPTY_RESPONSE|SOCKET_NOT)/;

let browser;
after(() => browser?.close());

/** Retries an assertion until it holds. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(150);
    }
  }
}

export function expectText(locator, pattern) {
  return eventually(async () => assert.match(await locator.innerText(), pattern));
}

export function expectTexts(locator, texts) {
  return eventually(async () => assert.deepEqual(await locator.allInnerTexts(), texts));
}

/**
 * A test with a server and a page of its own. It also fails on any console error that
 * `expectedErrors` does not match, and on any request to a host other than `otherOrigin`.
 */
export function scenario(name, options, body) {
  const { expectedErrors, otherOrigin, device, skip } = options;
  test(name, { skip, timeout: 6 * PATIENCE_MS }, async (t) => {
    browser ??= await launchBrowser();
    const server = await Server.create(options);
    t.after(() => server.remove());
    await server.start();

    const context = await browser.newContext({
      viewport: { width: 1280, height: 720 },
      // Far from the depot's zone, in which the app must show every time.
      timezoneId: "America/Los_Angeles",
      reducedMotion: "reduce",
      ...device,
    });
    t.after(() => context.close());
    context.setDefaultTimeout(PATIENCE_MS);

    const problems = [];
    context.on("weberror", (event) => problems.push(event.error().stack));
    context.on("console", (message) => {
      const text = `${message.text()} ${message.location().url}`;
      if (message.type() === "error" && !expectedErrors?.test(text)) problems.push(text);
    });
    context.on("request", (request) => {
      const { origin, protocol } = new URL(request.url());
      const allowed =
        protocol === "data:" || [server.web, server.lanWeb, otherOrigin].includes(origin);
      if (!allowed) problems.push(`A request left for ${request.url()}`);
    });

    const page = await context.newPage();
    const open = (address = "") => page.goto(`${server.web}/${address}`);
    try {
      await body({ server, page, open });
    } catch (error) {
      t.diagnostic(`Page: ${problems.join("\n")}\nServer: ${server.log}`);
      throw error;
    }
    assert.deepEqual(problems, []);
  });
}
