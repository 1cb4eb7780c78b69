import assert from "node:assert/strict";
import { DUOMO, store } from "./support/fixtures.js";
import {
  HOSTILE,
  expectNoMarkup,
  expectRefusal,
  fillForm,
  manageAsAdmin,
  openSection,
  press,
  refusalsAndRestarts,
  restartAndReload,
  rowsOf,
  sendAs,
  submitForm,
} from "./support/people.js";
import { eventually, expectText, expectTexts, scenario } from "./support/scenario.js";

const REFUSALS = { expectedErrors: refusalsAndRestarts(400, 404, 409) };

const fieldOf = (page, label) => page.getByRole("dialog").getByLabel(label, { exact: true });

/** Saving is refused with what was typed still there, and then the other's version is loaded. */
async function expectConflict(page, label, { mine, theirs }) {
  await expectRefusal(page, { [label]: mine }, "Save", /Somebody else changed this/);
  assert.equal(await fieldOf(page, label).inputValue(), mine);
  await press(page, "Load their version");
  await eventually(async () => assert.equal(await fieldOf(page, label).inputValue(), theirs));
}

scenario(
  "trackers are approved, added, edited and deleted",
  { ...REFUSALS, settings: '[devices]\nunknown = "hold"' },
  async (context) => {
    const { server, page, open } = context;
    await server.command("devices", "add", "111", "--name", "A van");
    await manageAsAdmin(context, "trackers");
    await server.addUser("bob", "admin");
    await server.post({ device: "999", ...DUOMO }, { device: HOSTILE, ...DUOMO });
    await expectText(page.locator("#held-count"), /^2$/);
    await expectText(rowsOf(page).first(), /Awaits approval/);
    await expectText(rowsOf(page).last(), /A van/);

    await page.getByRole("link", { name: "Map" }).click();
    await page.getByRole("link", { name: "2 new trackers await approval", exact: true }).click();
    await press(page, "Approve 999");
    await submitForm(page, { Name: "Van 9", Group: HOSTILE, Model: HOSTILE }, "Approve");
    await press(page, `Delete ${HOSTILE}`);
    await expectText(page.getByRole("dialog"), /await approval, and will be deleted/);
    await submitForm(page, {}, "Delete");
    await page.locator("#held-count").waitFor({ state: "hidden" });

    await press(page, "Add tracker");
    await expectRefusal(page, { Id: "111", Name: HOSTILE }, "Add", /111/);
    await submitForm(page, { Id: "a/../b?c#d" }, "Add");
    await press(page, `Edit ${HOSTILE}`);
    const corrections = {
      "A phone's speed unit": "mph",
      "Hours that its clock is ahead of UTC": "5.5",
    };
    await submitForm(page, corrections);

    await press(page, "Edit A van");
    await fieldOf(page, "Name").waitFor();
    const { version } = await server.get("devices/111");
    await sendAs(server, "bob", "PUT", "devices", { device: "111", name: "Bob's", version });
    await expectConflict(page, "Name", { mine: "Ada's", theirs: "Bob's" });
    await submitForm(page, { Group: "North" });

    await restartAndReload(server, page);
    await expectText(rowsOf(page, "Bob's"), /North/);
    await page.getByLabel("Search trackers").fill("999");
    await expectTexts(rowsOf(page).locator("th"), [`Van 9\n999 · ${HOSTILE}`]);
    const odd = await server.get(`devices/${encodeURIComponent("a/../b?c#d")}`);
    assert.deepEqual(
      [odd.name, odd.speed_unit, odd.clock_offset_seconds],
      [HOSTILE, "mph", 19_800],
    );
    await open("#/map");
    await expectTexts(page.locator("#fleet-list .name"), [HOSTILE, "Bob's", "Van 9"]);
    await expectNoMarkup(page);
  },
);

scenario("a vehicle is made, given trackers, retired and deleted", REFUSALS, async (context) => {
  const { server, page, open } = context;
  const vehicleNamed = async (name) =>
    (await server.get("vehicles")).vehicles.find((vehicle) => vehicle.name === name);
  await store(server, [
    { device: "t1", ...DUOMO },
    { device: "t2", ...DUOMO },
  ]);
  await manageAsAdmin(context, "vehicles");
  await server.addUser("bob", "admin");

  await press(page, "Add vehicle");
  await expectRefusal(page, { Name: "..", "Value 1": HOSTILE }, "Add", /in the box beside it/);
  const assignment = { Tracker: "t1", From: "The beginning: all that it has ever sent" };
  await submitForm(page, { Group: HOSTILE, "Detail 1": "__proto__", ...assignment }, "Add");
  await expectText(rowsOf(page), /t1\s+__proto__ =cmd/);

  await press(page, "Tracker ..");
  const swap = { Tracker: "t2", From: "Another time…", "Date and time": "2024-07-01T09:00" };
  await expectRefusal(page, { ...swap, Until: "2024-06-01T09:00" }, "Save", /must be later/);
  await submitForm(page, { Until: "" });
  const { assignments } = await vehicleNamed("..");
  assert.deepEqual(
    assignments.map(({ tracker, from }) => [tracker, from && Date.parse(from)]),
    [
      ["t1", null],
      ["t2", Date.parse("2024-07-01T07:00:00Z")],
    ],
  );

  await press(page, "Edit ..");
  await fieldOf(page, "Name").waitFor();
  const { version } = await vehicleNamed("..");
  await sendAs(server, "bob", "PUT", "vehicles", { name: "..", group: "South", version });
  await expectConflict(page, "Group", { mine: "North", theirs: "South" });
  await submitForm(page, { Name: HOSTILE, "Detail 1": "plate", "Value 1": "AB-123" });
  await open("#/map");
  await expectTexts(page.locator("#fleet-list .name"), [HOSTILE, "t1"]);

  await open("#/manage?section=vehicles");
  await press(page, `Delete ${HOSTILE}`);
  await expectText(page.getByRole("dialog"), /Cannot delete.*past reports/s);
  await press(page, "Close");
  await press(page, `Retire ${HOSTILE}`);
  await submitForm(page, { "Last day": "2024-08-31" }, "Retire");
  await restartAndReload(server, page);
  await expectText(rowsOf(page), /Retired 31 Aug 2024\s+South\s+t2\s+plate AB-123\s+Edit/);
  await expectNoMarkup(page);
  await press(page, `Reinstate ${HOSTILE}`);
  await submitForm(page, {}, "Reinstate");

  await press(page, `Tracker ${HOSTILE}`);
  await expectText(page.getByRole("dialog"), /t2\s+Since 1 Jul 2024, 09:00/);
  await submitForm(page, { Tracker: HOSTILE });
  await expectText(page.getByRole("dialog"), /No tracker has the id/);
  await press(page, "Close");
  await press(page, `Tracker ${HOSTILE}`);
  await fillForm(page, { Change: "Leave it without a tracker" });
  await submitForm(page, { From: "The beginning: it never had a tracker" });
  await press(page, `Delete ${HOSTILE}`);
  await submitForm(page, {}, "Delete");
  await page.locator("#manage-section").getByText("No vehicles yet").waitFor();
});

scenario("drivers and sensors are added, edited and deleted", REFUSALS, async (context) => {
  const { server, page } = context;
  await store(server, [{ device: "van", ...DUOMO, attributes: { io25: 63_736 } }]);
  await manageAsAdmin(context, "drivers");
  await server.addUser("bob", "admin");

  await press(page, "Add driver");
  await submitForm(page, { Name: HOSTILE, Key: HOSTILE }, "Add");
  await press(page, `Edit ${HOSTILE}`);
  await fieldOf(page, "Name").waitFor();
  const [driver] = (await server.get("drivers")).drivers;
  await sendAs(server, "bob", "PUT", "drivers", { ...driver, name: "Dora" });
  await expectConflict(page, "Name", { mine: "Dina", theirs: "Dora" });
  await submitForm(page, { Name: "Dora D" });

  await openSection(page, "Sensors");
  await press(page, "Add sensor");
  const odd = { Name: HOSTILE, "Read from": HOSTILE, Unit: HOSTILE, "Only for the model": HOSTILE };
  await submitForm(page, odd, "Add");
  await press(page, "Add sensor");
  const fridge = { Name: "fridge", "Read from": "io25", "Can it be below zero?": "Yes" };
  await expectRefusal(page, { ...fridge, "Multiply by": "0" }, "Add", /Multiplying by 0/);
  await submitForm(page, { "Multiply by": "0.01" }, "Add");
  await press(page, "Edit fridge");
  await fieldOf(page, "Unit").waitFor();
  const sensor = (await server.get("sensors")).sensors.find(({ name }) => name === "fridge");
  await sendAs(server, "bob", "PUT", "sensors", { ...sensor, unit: "deg" });
  await expectConflict(page, "Unit", { mine: "C", theirs: "deg" });
  await submitForm(page, { Unit: "°C" });

  await restartAndReload(server, page);
  await expectText(rowsOf(page, "fridge"), /io25\s+may be below zero · × 0.01\s+°C/);
  assert.equal((await server.get("devices/van/position")).sensors.fridge, -18);
  await press(page, `Delete ${HOSTILE} (${HOSTILE})`);
  await expectNoMarkup(page);
  await submitForm(page, {}, "Delete");
  await expectTexts(rowsOf(page).locator("th"), ["fridge"]);

  await press(page, "Edit fridge");
  await fieldOf(page, "Unit").waitFor();
  await server.command("sensors", "remove", "fridge");
  await expectRefusal(page, {}, "Save", /Somebody else has removed/);
  await press(page, "Cancel");

  await openSection(page, "Drivers");
  await press(page, "Delete Dora D");
  await submitForm(page, {}, "Delete");
  await page.getByText("No drivers yet").waitFor();
});

scenario("a form changes nothing that its user has not seen or touched", {}, async (context) => {
  const { server, page } = context;
  const note = "Gate 2\nRing first";
  await server.command("devices", "add", "t1");
  await server.command("vehicles", "add", "Bus", "--group", "North ", "--field", `note=${note}`);
  await server.command("vehicles", "add", "Van");
  await server.command("sensors", "set", "fridge", "--from", "io25", "--signed", "--bits", "12");
  await manageAsAdmin(context, "vehicles");

  await press(page, "Edit Bus");
  await submitForm(page, { Name: "Coach" });
  const [coach] = (await server.get("vehicles")).vehicles;
  assert.deepEqual([coach.name, coach.group, coach.fields], ["Coach", "North ", { note }]);

  await press(page, "Tracker Coach");
  await fillForm(page, { Tracker: "t1" });
  await server.command("vehicles", "assign", "Van", "--tracker", "t1", "--from", "1h");
  await expectRefusal(page, {}, "Save", /just been put in “Van”/);
  await press(page, "Cancel");

  await openSection(page, "Sensors");
  await press(page, "Edit fridge");
  await submitForm(page, { Unit: "°C" });
  const [fridge] = (await server.get("sensors")).sensors;
  assert.deepEqual([fridge.unit, fridge.signed, fridge.bits], ["°C", true, 12]);
});

scenario("a spreadsheet is previewed before it is imported", REFUSALS, async (context) => {
  const { server, page } = context;
  const section = page.locator("#manage-section");
  const choose = (text) =>
    page
      .getByLabel("CSV or XLSX file")
      .setInputFiles({ name: "fleet.csv", mimeType: "text/csv", buffer: Buffer.from(text) });
  await server.command("vehicles", "add", "Bus", "--group", "North");
  await manageAsAdmin(context, "import");
  await server.addUser("bob", "admin");

  await choose("colour\nred\n");
  await expectText(section.getByRole("alert"), /vehicle/);
  await choose("vehicle,retired\nBus,01/02/2024\n");
  await expectText(section.getByRole("alert"), /say which under “01\/02\/2026 means”/);
  await page.getByLabel("01/02/2026 means").selectOption("1 February");
  await expectText(rowsOf(page, "Bus"), /retired 2024-02-01/);
  const cell = `"${HOSTILE.replaceAll('"', '""')}"`;
  await choose(`vehicle,group,plate\nBus,South,\n${cell},${cell},${cell}\n`);
  await expectText(section, /1 to add, 1 to change/);
  await expectText(rowsOf(page, "Bus"), /Changed\s+group North → South/);
  await expectNoMarkup(page);
  const { vehicles } = await server.get("vehicles");
  assert.equal(vehicles.length, 1);

  const theirs = { name: "Bus", group: "East", version: vehicles[0].version };
  await sendAs(server, "bob", "PUT", "vehicles", theirs);
  await press(section, "Import");
  await expectText(section.getByRole("alert"), /nothing was imported/);
  await expectText(rowsOf(page, "Bus"), /East → South/);
  await press(section, "Import");
  await expectText(section, /Imported: 1 added, 1 changed/);

  await page.getByLabel("It lists").selectOption("Trackers");
  const many = Array.from({ length: 1500 }, (_, index) => `${7_000_000 + index},Van ${index}`);
  await choose(`imei,name\n${many.join("\n")}`);
  await expectText(section, /1,500 to add.*The first 500 are listed/);
  await press(section, "Import");
  await expectText(section, /Imported: 1,500 added/);

  await restartAndReload(server, page);
  await openSection(page, "Vehicles");
  await expectTexts(rowsOf(page).locator("th"), [HOSTILE, "Bus"]);
  await openSection(page, "Trackers");
  await expectText(section.locator(".table-footer"), /The first 100 of 1,500/);
  await page.getByLabel("Search trackers").fill("van 1499");
  await expectText(rowsOf(page).first(), /7001499/);
});
