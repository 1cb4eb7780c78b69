// Making and revoking share links, and the page that a customer gets.
import assert from "node:assert/strict";
import { DUOMO, STATION, addVehicle, store } from "./support/fixtures.js";
import {
  HOSTILE,
  press,
  refusalsAndRestarts,
  sendAs,
  signIn,
  submitForm,
  withoutWebGl,
} from "./support/people.js";
import { eventually, expectText, expectTexts, scenario } from "./support/scenario.js";

const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };

/** The page keeps its vehicle in the middle. */
function expectMarkerInMiddle(page) {
  return eventually(async () => {
    const opacity = await page.locator("#markers").evaluate((canvas) => {
      const pen = canvas.getContext("2d");
      return pen.getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data[3];
    });
    assert.ok(opacity > 200);
  });
}

async function expectNoMap(page, reason) {
  await expectText(page.locator("#notice"), reason);
  assert.equal(await page.locator("canvas").count(), 0);
}

scenario(
  "a customer sees one van until the link ends, and nothing after",
  { device: PHONE, expectedErrors: refusalsAndRestarts(401) },
  async ({ server, page, open }) => {
    const share = (expires_in) =>
      sendAs(server, "dora", "POST", "shares", { vehicle: HOSTILE, expires_in });
    await server.addUser("dora", "dispatcher");
    await server.command("devices", "add", "t1");
    await addVehicle(server, HOSTILE, "t1");
    const { id, path } = await share("4h");
    // Neither of these may be used, or keep the page alive.
    const { token } = await server.createReadToken();
    await page.addInitScript((kept) => localStorage.setItem("trackyard.token", kept), token);
    await signIn(server, page, "dora");
    const asked = new Set();
    page.on("request", (request) => {
      const { pathname } = new URL(request.url());
      if (pathname.startsWith("/api/")) asked.add(`${pathname} ${request.headers().authorization}`);
    });

    await open(path.slice(1));
    await expectNoMap(page, /No position yet/);
    await expectTexts(page.locator("h1"), [HOSTILE]);
    await expectText(page.locator("#ending"), /^This link ends .*\d\d:\d\d, in [34] h/);

    await store(server, [{ device: "t1", ...DUOMO }]);
    await expectMarkerInMiddle(page);
    await expectText(page.locator("#freshness"), /^Live · updated/);

    await server.stop();
    await expectNoMap(page, /cannot be loaded.*keeps trying/s);
    await server.start();
    await expectMarkerInMiddle(page);

    const bearer = `Bearer ${path.split("#")[1]}`;
    assert.deepEqual([...asked], [`/api/v1/map ${bearer}`, `/api/v1/shared ${bearer}`]);
    const stored = await page.evaluate(() => ({ ...localStorage, ...sessionStorage }));
    assert.deepEqual(stored, { "trackyard.token": token });

    await sendAs(server, "dora", "DELETE", `shares?id=${id}`);
    await expectNoMap(page, /no longer works/);
    assert.equal((await page.locator("body").textContent()).includes(HOSTILE), false);
    assert.equal(await page.title(), "Live position");

    await open("share");
    await expectNoMap(page, /not complete/);

    // A link ends on time, even if the server cannot say so.
    await open((await share("1h")).path.slice(1));
    await expectMarkerInMiddle(page);
    await server.stop();
    await page.clock.setSystemTime(Date.now() + 3_601_000);
    await expectNoMap(page, /This link has expired/);
  },
);

scenario(
  "a dispatcher makes and revokes links to the vehicles of their groups",
  { expectedErrors: refusalsAndRestarts(401) },
  async ({ server, page, open }) => {
    const names = page.getByRole("table", { name: "Share links" }).locator("tbody th");
    async function takeLink() {
      const link = await page.getByRole("dialog").getByLabel("Link", { exact: true }).inputValue();
      await page.keyboard.press("Escape");
      return link;
    }
    await withoutWebGl(page.context());
    const anHourAgo = new Date(Date.now() - 3_700_000).toISOString();
    await store(server, [
      { device: "t1", ...DUOMO, time: anHourAgo },
      { device: "t2", ...STATION },
    ]);
    await addVehicle(server, HOSTILE, "t1", "--group", "North");
    await addVehicle(server, "Bus", "t2", "--group", "South");
    await server.addUser("dora", "dispatcher");
    await server.addUser("nora", "dispatcher", ["North"]);

    await open("#/map?vehicle=Bus");
    await expectText(page.locator("#vehicle-facts"), /Last fix/);
    assert.equal(await page.getByRole("button", { name: "Share" }).count(), 0);

    await signIn(server, page, "dora");
    await page.reload();
    await press(page, "Share");
    await submitForm(page, { "The link works for": "1 hour" }, "Make link");
    assert.match(await takeLink(), new RegExp(`^${server.web}/share#.{20}`));
    assert.equal(await page.locator("#vehicle").isVisible(), true, "Esc closed only the dialog");

    await page.goto("about:blank");
    await signIn(server, page, "nora");
    await open("#/manage?section=shares");
    await page.getByText("No vehicle is being shared").waitFor();
    await press(page, "Share a vehicle");
    await expectTexts(
      page.getByRole("dialog").getByLabel("Vehicle", { exact: true }).locator("option"),
      ["Choose…", HOSTILE],
    );
    await submitForm(page, { Vehicle: HOSTILE }, "Make link");
    const link = await takeLink();

    await server.restart();
    await page.reload();
    await expectTexts(names, [HOSTILE]);
    const customer = await page.context().newPage();
    await customer.goto(link);
    await expectText(customer.locator("#freshness"), /^Last seen here 1 h ago/);
    await expectNoMap(customer, /43.77310, 11.25600.*cannot draw the map/s);
    await server.post({ device: "t1", ...STATION });
    await expectNoMap(customer, /43.77650, 11.24790/);

    await press(page, `Revoke ${HOSTILE}`);
    await submitForm(page, {}, "Revoke");
    await expectTexts(names, []);
    await expectNoMap(customer, /no longer works/);
    const { shares } = await sendAs(server, "dora", "GET", "shares");
    assert.deepEqual(
      shares.map(({ vehicle, created_by }) => [vehicle, created_by]),
      [["Bus", "dora"]],
    );
  },
);
