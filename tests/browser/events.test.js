// The Events page, and events on a vehicle's timeline.
import assert from "node:assert/strict";
import { DAY, addVehicle, changed, downloadFrom, northwards, store } from "./support/fixtures.js";
import { expectMarker } from "./support/map.js";
import { expectText, expectTexts, scenario } from "./support/scenario.js";
import { MARKUP, YARD, addCircle, pastTheYard } from "./support/zones.js";

scenario("events are filtered, downloaded and opened", {}, async ({ server, page, open }) => {
  const summaries = page.locator("#events-rows .what bdi");
  const choose = (filter, label) => page.getByLabel(`Events ${filter}`).selectOption({ label });
  const entry = `Entered Yard ${MARKUP}`;
  const speeding = "Speeding at 90 km/h";
  const fast = northwards("van", `${DAY}T10:00:00Z`, [[1, 90]]);
  await store(server, [...pastTheYard("t1", "08:00"), ...fast]);
  await addVehicle(server, `Bus ${MARKUP}`, "t1", "--group", "North");
  await open(`#/events?date=${DAY}`);
  await expectText(page.locator("#events-empty"), /No events.*A dispatcher can add a rule/s);

  await addCircle(server, `Yard ${MARKUP}`, YARD, 300);
  await server.command("rules", "add", `Rule ${MARKUP}`, "--on", "zone_entered");
  await server.command("rules", "add", "Town", "--on", "speeding", "--over", "50");
  await expectTexts(summaries, [speeding, entry]);
  await expectTexts(page.locator("#events-rows .name"), ["van", `Bus ${MARKUP}`]);
  await expectTexts(page.locator("#events-rows .rule"), ["Town", `Rule ${MARKUP}`]);

  for (const [filter, label, listed] of [
    ["kind", "Speeding", speeding],
    ["rule", `Rule ${MARKUP}`, entry],
    ["zone", `Yard ${MARKUP}`, entry],
    ["vehicle", "van", speeding],
    ["group", "North", entry],
  ]) {
    await choose(filter, label);
    await expectTexts(summaries, [listed]);
    const { text } = await downloadFrom(page, "Download CSV");
    assert.equal(text.includes(entry), listed === entry, filter);
    assert.equal(text.includes(speeding), listed === speeding, filter);
    await choose(filter, `All ${filter}s`);
  }
  const workbook = await downloadFrom(page, "Download XLSX");
  assert.equal(workbook.name, `events-${DAY}.xlsx`);
  assert.match(workbook.text, /^PK/);

  await summaries.getByText(entry).click();
  await expectTexts(page.locator("#vehicle-name"), [`Bus ${MARKUP}`]);
  await expectTexts(page.locator("#timeline [aria-current] .title"), [entry]);
  await expectText(page.locator("#playback-readout"), /09:04:(29|30)/);
  await expectMarker(page, { lat: 43.72428, lon: 11.25 });
  await page.goBack();
  await expectTexts(summaries, [speeding, entry]);
});

scenario(
  "late fixes take an event off the page and the timeline, and bring another",
  {},
  async ({ server, page, open }) => {
    const fixes = pastTheYard("van", "08:00");
    // It went round the yard, which a straight line between the fixes that came first goes through.
    const detour = fixes.slice(16, 45).map((fix) => ({ ...fix, lon: 11.256 }));
    detour[10] = changed([detour[10]], { alarm: "towed" })[0];
    await addCircle(server, "Yard", YARD, 300);
    await server.command("rules", "add", "Arrivals", "--on", "zone_entered");
    await store(server, [...fixes.slice(0, 16), ...fixes.slice(45)]);

    await open(`#/events?date=${DAY}`);
    const summaries = page.locator("#events-rows .what bdi");
    await expectTexts(summaries, ["Entered Yard"]);
    const route = await page.context().newPage();
    await route.goto(`${server.web}/#/map?vehicle=van&day=${DAY}`);
    const onTimeline = route.locator("#timeline .event .title");
    await expectTexts(onTimeline, ["Entered Yard"]);

    await server.command("lanes", "pause", "backfill");
    await server.post(...detour);
    await expectText(page.locator("#events-note"), /incomplete/);
    await expectText(route.locator("#timeline-note"), /may be missing/);

    await server.command("lanes", "resume", "backfill");
    await expectTexts(summaries, ["Towed"]);
    await expectTexts(onTimeline, ["Towed"]);
    await expectText(page.locator("#events-note"), /^$/);
    await expectText(route.locator("#timeline-note"), /^$/);
    await onTimeline.click();
    await expectText(route.locator("#playback-readout"), /09:04:20/);
  },
);

scenario(
  "a list that is cut or refused says so",
  { expectedErrors: /status of 404/ },
  async ({ server, page, open }) => {
    await store(
      server,
      changed(northwards("van", `${DAY}T08:00:00Z`, [[90, 36]]), { alarm: "tow" }),
    );
    await open(`#/events?date=${DAY}&rule=Gone`);
    await expectText(page.locator("#events-note"), /could not answer.*Gone/);

    await page.getByLabel("Events rule").selectOption("");
    await expectText(page.locator("#events-note"), /^Only the latest 500 are listed/);
    assert.equal((await downloadFrom(page, "Download CSV")).text.match(/Towed/g).length, 541);
  },
);
