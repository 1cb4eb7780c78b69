// An installer can tell one fault from another. Each is provoked on the real server.
import assert from "node:assert/strict";
import { DUOMO, addVehicle } from "./support/fixtures.js";
import { eventually, expectText, expectTexts, scenario } from "./support/scenario.js";
import { record, say, sayAndStay } from "./support/wialon.js";
import { MARKUP } from "./support/zones.js";

const MINUTE_MS = 60_000;
const REFUSE_STRANGERS = '[devices]\nunknown = "refuse"';
/** The history of an id that was turned away. */
const NOT_FOUND = /status of 404/;

const fromNow = (minutes) => new Date(Date.now() + minutes * MINUTE_MS).toISOString();
const login = (id) => `#L#${id};NA`;
const position = (changes) =>
  `#SD#${record({ time: fromNow(0), ...DUOMO, speed_kmh: 0, ...changes })}`;
const portOf = (address) => address.split(":").at(-1);
const problems = (page) => page.locator("#vehicle-problems");
const rowOf = (page, list, text) => page.locator(`#${list} li`, { hasText: text });

async function reportAsPhone(server, id) {
  const query = new URLSearchParams({ id, ...DUOMO });
  return (await fetch(`${server.ingest}/?${query}`)).status;
}

scenario("six faults are told apart", {}, async ({ server, page, open }) => {
  for (const id of ["astray", "garbled", "mute"]) await server.command("devices", "add", id);
  await addVehicle(server, "Bus 12", "garbled");
  await say(server.teltonika, login("astray"));
  await say(server.wialon, "#L#2.0;garbled;NA;0000");
  await say(server.wialon, login("exotic"), "#XD#1;2;3");
  await say(server.wialon, login("indoors"), position({ satellites: 0 }));
  await say(server.wialon, login("early"), position({ time: fromNow(8 * 60) }));

  const [right, wrong] = [server.wialon, server.teltonika].map(portOf);
  const explanations = {
    astray: new RegExp(`This looks like Wialon IPS; use port ${right}, not ${wrong}\\.`),
    "Bus 12": /have wrong checksums/,
    exotic: /It sends messages that this release does not decode/,
    indoors: /It has no GPS lock/,
    early: /Its clock is 8 h ahead/,
  };
  await open("#/operations");
  for (const [name, explanation] of Object.entries(explanations)) {
    await expectText(rowOf(page, "troubled-trackers", name), explanation);
  }
  const failed = rowOf(page, "failed-connections", "astray");
  await expectText(failed, explanations.astray);
  await expectText(failed, /^Wrong port\s+astray\s+\d\d:\d\d:\d\d\s/);
  await expectText(
    failed,
    new RegExp(`From 127.0.0.1:\\d+ to port ${wrong} \\(teltonika\\) · first bytes #L#astray;$`),
  );

  await rowOf(page, "troubled-trackers", "garbled").getByRole("link", { name: "Bus 12" }).click();
  await expectText(page.locator("#vehicle-name"), /^Bus 12$/);
  const silence = /It is silent: nothing has ever come from it/;
  for (const [name, explanation] of Object.entries({ mute: silence, ...explanations })) {
    await open(`#/map?vehicle=${name}`);
    await expectText(problems(page), explanation);
    assert.equal(await problems(page).locator("li").count(), 1, name);
    await expectText(page.locator("#vehicle-note"), /^$/);
  }
  await expectTexts(problems(page).locator("code"), [
    "trackyard devices set early --clock-offset +08:00",
  ]);
});

scenario("a good position ends a problem", {}, async ({ server, page, open }) => {
  const noLock = position({ satellites: 0 });
  await say(server.wialon, login("van"), noLock);
  await say(server.wialon, login("van"), noLock);
  await open("#/map?vehicle=van");
  await expectText(problems(page), /It has no GPS lock/);
  await page.locator("#tracker summary").click();
  const facts = page.locator("#tracker-facts");
  await expectText(facts, /Wialon IPS\s+Address\s+127\.0\.0\.1:\d+\s+.*without GPS lock$/s);

  await say(server.wialon, login("van"), position());
  await expectText(facts, /Last message\s+A position$/);
  await expectTexts(problems(page).locator("li"), []);
  await expectText(page.locator("#tracker-faults"), /^No GPS lock\s+2 times · \d\d:\d\d:\d\d/);

  await open("#/operations");
  await expectText(page.locator("#troubled-trackers-note"), /^None\./);
  await expectText(page.locator("#failed-connections-note"), /^None\./);
});

scenario(
  "a refused id and a missing token are explained, and what a stranger sends stays text",
  {
    settings: REFUSE_STRANGERS,
    expectedErrors: NOT_FOUND,
    device: { viewport: { width: 320, height: 640 }, hasTouch: true },
  },
  async ({ server, page, open }) => {
    for (const id of ["phone", "88888888"]) await server.command("devices", "add", id);
    for (let number = 0; number < 19; number++) await reportAsPhone(server, `s${number}`);
    await say(server.wialon, login(`${"8".repeat(40)}<b>`));
    await say(server.wialon, login("<img src=x><b>"));
    await say(server.teltonika, MARKUP);
    await server.command("token", "create", "--scope", "ingest");
    assert.equal(await reportAsPhone(server, "phone"), 401);
    assert.equal(await reportAsPhone(server, "phone"), 401);

    await open("#/operations");
    const noToken = /Its token is missing or wrong/;
    await expectText(rowOf(page, "troubled-trackers", "phone"), noToken);
    await expectText(rowOf(page, "failed-connections", "phone"), /2 times since.*Its token is/s);
    await expectText(rowOf(page, "failed-connections", "Unknown protocol"), /bytes <img src=x><b>/);
    assert.equal(await page.locator("#failed-connections li").count(), 20);
    await expectText(
      page.locator("#failed-connections-note"),
      /^Not listed: 3 more\. See trackyard connections --failed\.$/,
    );
    const overflows = await page
      .locator("html, main, #failed-connections, #troubled-trackers")
      .evaluateAll((all) => all.map((one) => one.scrollWidth - one.clientWidth));
    assert.deepEqual(overflows, [0, 0, 0, 0]);

    await page.getByRole("link", { name: "<img src=x><b>" }).click();
    await expectText(problems(page), /^Its id is unknown, so it is refused/);
    await expectTexts(page.locator("#vehicle-name, #vehicle-note"), ["<img src=x><b>", ""]);
    assert.equal(await page.locator("main :is(img, b)").count(), 0);

    await open("#/map?vehicle=88888888");
    await expectText(problems(page), /the unknown id 8{40}<b>, which is much like this one/);
    await open("#/map?vehicle=phone");
    await expectText(problems(page), noToken);

    await open("#/map?vehicle=s7");
    await expectTexts(problems(page).locator("code"), ["trackyard devices add s7"]);
    assert.ok(await page.locator("#history-section").isHidden());
    await server.command("devices", "add", "s7");
    await say(server.wialon, login("s7"), position());
    await expectText(page.locator("#vehicle-facts"), /43\.7731/);
    await expectTexts(problems(page).locator("li"), []);
    await page.locator("#history-totals", { hasText: "Distance" }).waitFor();
  },
);

scenario(
  "a held tracker says so once, until it is approved",
  { settings: '[devices]\nunknown = "hold"' },
  async ({ server, page, open }) => {
    await say(server.wialon, login("42"), position());
    await open("#/map?vehicle=42");
    await expectTexts(problems(page).locator("code"), ["trackyard devices approve 42"]);
    await expectText(page.locator("#vehicle-note"), /^$/);
    await server.command("devices", "approve", "42");
    await expectText(problems(page), /^(?!.*held)/s);
  },
);

scenario("a backlog is no fault, but a slow clock is", {}, async ({ server, page, open }) => {
  // Three and a half hours may be a time zone's difference, and 52 minutes may not.
  for (const [id, age] of Object.entries({ late: 52, slow: 210 })) {
    const backlog = [age + 1, age].map((minutes) => position({ time: fromNow(-minutes) }));
    // One that hangs up has caught up.
    sayAndStay(server.wialon, login(id), ...backlog);
    await eventually(async () => {
      const { state, problems: found } = await server.get(`devices/${id}/diagnosis`);
      assert.deepEqual([state, found[0].cause], ["catching_up", "old_positions"]);
    });
  }

  await open("#/map?vehicle=late");
  await page.locator("#tracker").waitFor();
  await expectText(page.locator("#vehicle-note"), /^It is sending fixes that it stored/);
  assert.equal(await problems(page).locator("li").count(), 0);

  await open("#/map?vehicle=slow");
  await expectText(problems(page), /its clock is behind: run .* --clock-offset -03:30/);
  await expectText(page.locator("#vehicle-note"), /^$/);
});

scenario("a diagnosis is never shown for another vehicle", {}, async ({ server, page, open }) => {
  await server.command("devices", "add", "mute");
  await server.command("devices", "add", "other");
  await open("#/map?vehicle=mute");
  await expectText(problems(page), /It is silent/);

  // From here on the answers wait, so that one is on its way as the vehicle changes.
  const waiting = [];
  await page.route("**/diagnosis", (route) => void waiting.push(route));
  await eventually(() => assert.equal(waiting.length, 1));
  await open("#/map?vehicle=other");
  await eventually(() => assert.equal(waiting.length, 2));
  await waiting[0].fulfill({ json: await server.get("devices/mute/diagnosis") });
  await page.waitForTimeout(500);
  assert.equal(await problems(page).locator("li").count(), 0);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
