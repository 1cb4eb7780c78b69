import assert from "node:assert/strict";
import { DAY, NEXT_DAY, changed, daysLater, store, workingMorning } from "./support/fixtures.js";
import { expectMarker, paramsOf } from "./support/map.js";
import { eventually, expectText, scenario } from "./support/scenario.js";

scenario("stops have places and trips have drivers", {}, async ({ server, page, open }) => {
  await server.command("drivers", "set", "7", "--name", "<b>Ada</b>");
  await store(server, changed(workingMorning("van"), { io78: 7 }));
  await open(`#/map?vehicle=van&day=${DAY}`);
  const timeline = page.locator("#timeline");
  await expectText(timeline, /Drove 3\.\d km.*<b>Ada<\/b>.*Stopped.*43\.7\d+, 11\.25/s);
  await expectText(page.locator("#vehicle-facts"), /river\s+<b>Ada<\/b>/);
  await expectText(page.locator("#history-extras"), /Engine \d+ min/);

  // The first trip is counted where it began, as in the report.
  await open(`#/map?vehicle=van&from=${DAY}T08:05Z&to=${DAY}T08:35Z`);
  await expectText(timeline, /Drove.*began earlier.*Stopped.*Drove.*continues/s);
  await expectText(page.locator("#history-totals"), /Trips\s+1/);
});

scenario("a van asleep all day still has its stop", {}, async ({ server, page, open }) => {
  const beforeSleep = workingMorning("van").slice(0, 70);
  const parked = beforeSleep.at(-1);
  await store(server, [...beforeSleep, ...daysLater([parked], 3)]);
  await server.post({ device: "van", lat: 45, lon: 9 });
  await open(`#/map?vehicle=van&day=${NEXT_DAY}`);
  await expectText(
    page.locator("#timeline"),
    /Stopped\s+24 h\s+43\.7\d+, 11\.25.*00:00–24:00 · began earlier · continues/s,
  );
  await eventually(() => assert.match(paramsOf(page).at, /^43\.7(29|30)/));
  await expectMarker(page, parked);
  assert.equal(await page.locator("#playback").isVisible(), false);
  await page.locator("#timeline button").click();
  await expectMarker(page, parked);
});

scenario("gaps and carried moves give their distance", {}, async ({ server, page, open }) => {
  const morning = workingMorning("tunnel");
  const withGap = [...morning.slice(0, 30), ...daysLater(morning.slice(211), 0.25)];
  const towed = workingMorning("towed").map((fix, step) =>
    step > 180 ? changed([fix], { ignition: false })[0] : fix,
  );
  await store(server, [...withGap, ...towed]);

  await open(`#/map?vehicle=tunnel&day=${DAY}`);
  await expectText(page.locator("#timeline"), /No data.*5\.\d km in a straight line/s);
  await expectText(page.locator("#history-extras"), /Gaps 5\.\d km/);
  await open(`#/map?vehicle=towed&day=${DAY}`);
  await expectText(page.locator("#timeline"), /Carried 6\.\d km.*ignition off/s);
});
