// Editing rules, and acknowledging the events that need no rule.
import assert from "node:assert/strict";
import { DUOMO, addVehicle, store } from "./support/fixtures.js";
import {
  HOSTILE,
  fillForm,
  press,
  refusalsAndRestarts,
  sendAs,
  signIn,
  submitForm,
  withoutWebGl,
} from "./support/people.js";
import { expectText, expectTexts, scenario } from "./support/scenario.js";
import { YARD, addCircle } from "./support/zones.js";

async function ruleCalled(server, name) {
  return (await server.get("rules")).rules.find((rule) => rule.name === name);
}

scenario(
  "a rule's form asks for what its kind takes, and keeps what is left alone",
  {
    settings: 'units = "miles"\n[notify.desk]\ncommand = ["/bin/true"]',
    expectedErrors: refusalsAndRestarts(409),
  },
  async ({ server, page, open }) => {
    const dialog = page.getByRole("dialog");
    const table = page.getByRole("table", { name: "Rules" });
    const labels = dialog.locator(".field > :is(label:not(.check), legend):visible");
    await withoutWebGl(page.context());
    await addCircle(server, HOSTILE, YARD, 100);
    await server.addUser("dora", "dispatcher");
    await server.addUser("nora", "dispatcher", ["North"]);
    const loose = "saturday 8:00-12:00";
    const town = { name: "Town", on: "speeding", over: 50, for_seconds: 90, hours: loose };
    await sendAs(server, "dora", "POST", "rules", town);
    await signIn(server, page, "dora");
    await open("#/manage?section=rules");
    await expectText(table, /Goes over 31.1 mph for 90 seconds/);

    await press(page, "Edit Town");
    await submitForm(page, { desk: true });
    const edited = await ruleCalled(server, "Town");
    assert.deepEqual(edited, { ...edited, ...town, notify: ["desk"] });

    await press(page, "Add rule");
    await fillForm(page, { "When a vehicle": "Goes too fast", "Faster than (mph)": "70" });
    await fillForm(page, { "When a vehicle": "Has a sensor past a limit" });
    await expectTexts(labels, [
      ...["Name", "When a vehicle", "Sensor", "Above", "Below", "For at least"],
      ...["Where", "Only at these hours", "Group", "Send to"],
    ]);
    await fillForm(page, {
      Name: HOSTILE,
      Sensor: "temperature_1",
      Where: HOSTILE,
      Group: HOSTILE,
    });
    await press(dialog, "Save");
    await expectText(dialog.getByRole("alert"), /Fill in Above, Below or both/);
    await press(dialog, "Add hours");
    const hours = dialog.getByRole("group", { name: "Only at these hours" });
    await hours.getByLabel("Wed").uncheck();
    await hours.getByLabel("Until").fill("00:00");
    await submitForm(page, { Below: "-18.5" });

    await server.restart();
    await page.reload();
    await expectTexts(table.locator("tbody th"), [HOSTILE, "Town"]);
    const fridge = await ruleCalled(server, HOSTILE);
    assert.deepEqual(fridge, {
      ...fridge,
      zone: HOSTILE,
      group: HOSTILE,
      over: null,
      under: -18.5,
      hours: "Mon-Tue Thu-Fri 08:00-24:00",
    });

    await press(page, "Edit Town");
    await fillForm(page, { "Faster than (mph)": "40" });
    await sendAs(server, "dora", "PUT", "rules", { ...edited, over: 80.4672 });
    await press(dialog, "Save");
    await press(dialog, "Load their version");
    await expectText(dialog.getByRole("alert"), /their version\. Make/);
    assert.equal(await dialog.getByLabel("Faster than").inputValue(), "50");
    await submitForm(page, { "Faster than (mph)": "60" });
    assert.equal((await ruleCalled(server, "Town")).over.toFixed(3), "96.561");

    await page.goto("about:blank");
    await signIn(server, page, "nora");
    await open("#/manage?section=rules");
    await expectTexts(table.locator("tbody th"), ["Town"]);
    assert.equal(await table.getByRole("button").count(), 0);
    await press(page, "Add rule");
    await submitForm(page, { Name: "Nights", "When a vehicle": "Is driven outside working hours" });
    await expectText(table, /Working hours: Mon-Fri 08:00-18:00\s+North/);
    await press(page, "Delete Nights");
    await submitForm(page, {}, "Delete");
    await expectTexts(table.locator("tbody th"), ["Town"]);
  },
);

scenario(
  "a dispatcher acknowledges the alerts of their groups, and a viewer none",
  { expectedErrors: refusalsAndRestarts() },
  async ({ server, page, open }) => {
    const banner = page.locator("#urgent");
    const alerts = banner.locator("li strong");
    const rows = page.locator("#events-rows");
    const raise = (device, alarm) => server.post({ device, ...DUOMO, attributes: { alarm } });
    await withoutWebGl(page.context());
    await store(server, [
      { device: "t1", ...DUOMO },
      { device: "t2", ...DUOMO },
    ]);
    await addVehicle(server, HOSTILE, "t1", "--group", "North");
    await addVehicle(server, "Bus", "t2", "--group", "South");
    await server.addUser("nora", "dispatcher", ["North"]);
    await raise("t2", "sos");
    for (const alarm of ["sos", "crash", "power_cut", "sos"]) await raise("t1", alarm);

    await open("#/events");
    await expectText(banner, /^5 alerts.*until a dispatcher acknowledges it/s);
    await expectText(rows, /Power cut/);
    assert.equal(await page.getByRole("button", { name: "Acknowledge" }).count(), 0);

    await signIn(server, page, "nora");
    await page.reload();
    await expectText(banner, /^4 alerts/);
    await banner.getByRole("button", { name: "Acknowledge Crash" }).dblclick();
    await expectText(banner, /^3 alerts/);
    await press(rows, `Acknowledge Power cut: ${HOSTILE}`);
    await expectTexts(alerts, [`SOS: ${HOSTILE}`, `SOS: ${HOSTILE}`]);
    await expectText(rows, /Power cut acknowledged/);

    await server.stop();
    await press(banner, "Acknowledge all");
    await expectText(page.getByRole("dialog"), /Not acknowledged.*did not answer/s);
    await press(page.getByRole("dialog"), "Close");
    await server.start();
    await press(banner, "Acknowledge all");
    await banner.waitFor({ state: "hidden" });
    const { events } = await server.get("events/unacknowledged");
    assert.deepEqual(
      events.map(({ vehicle }) => vehicle),
      ["Bus"],
    );

    // The map's panels ask only for what a group may read, or the console would show a 403.
    await rows.getByRole("link").first().click();
    await expectText(page.locator("#timeline [aria-current]"), /SOS.*acknowledged/s);
  },
);
