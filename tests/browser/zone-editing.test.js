// Drawing and editing zones on the map, and their list under Manage.
import assert from "node:assert/strict";
import { expectZone, pixelOf } from "./support/map.js";
import {
  HOSTILE,
  press,
  refusalsAndRestarts,
  sendAs,
  signIn,
  submitForm,
} from "./support/people.js";
import { expectText, expectTexts, scenario } from "./support/scenario.js";
import { OVER_THE_YARD, YARD, addCircle, importZones, rectangle } from "./support/zones.js";

const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };

const editorOf = (page) => page.locator("#zone-editor");
const handleOf = (page, name) => page.getByRole("button", { name, exact: true });
const problemOf = (page) => editorOf(page).getByRole("alert");

async function zoneCalled(server, name) {
  return (await server.get("zones")).zones.find((zone) => zone.name === name);
}

async function middleOf(locator) {
  const { x, y, width, height } = await locator.boundingBox();
  return { x: x + width / 2, y: y + height / 2 };
}

async function dragByMouse(page, name, across, down) {
  const { x, y } = await middleOf(handleOf(page, name));
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + across, y + down, { steps: 2 });
  await page.mouse.up();
}

async function dragByFinger(page, name, across, down) {
  const { x, y } = await middleOf(handleOf(page, name));
  const browser = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) =>
    browser.send("Input.dispatchTouchEvent", { type, touchPoints });
  await touch("touchStart", { x, y });
  await touch("touchMove", { x: x + across / 2, y: y + down / 2 });
  await touch("touchMove", { x: x + across, y: y + down });
  await touch("touchEnd");
}

async function save(page) {
  await press(editorOf(page), "Save zone");
  await editorOf(page).waitFor({ state: "hidden" });
}

/** In pixels from the middle of the map, to the nearest ten. */
async function offsetsOf(page, positions) {
  const { width, height } = await page.locator("#map").boundingBox();
  const tens = (pixels) => Math.round(pixels / 10) * 10 + 0;
  const offsets = [];
  for (const [lon, lat] of positions) {
    const { x, y } = await pixelOf(page, { lat, lon });
    offsets.push(`${tens(x - width / 2)},${tens(y - height / 2)}`);
  }
  return offsets.sort();
}

scenario(
  "a polygon is drawn by mouse, refused, mended, and fought over",
  { expectedErrors: refusalsAndRestarts(400, 404, 409) },
  async ({ server, page, open }) => {
    const editor = editorOf(page);
    const corners = page.locator(".zone-handle.corner");
    await server.addUser("dora", "dispatcher");
    await server.addUser("ada", "admin");
    await addCircle(server, "Taken", { lat: 43.8, lon: 11.3 }, 50);
    await signIn(server, page, "dora");
    await open(`#/map?${OVER_THE_YARD}`);
    await press(page, "Draw a zone");
    await press(editor, "Polygon");
    const { x, y } = await middleOf(page.locator("#map"));

    // A bow tie.
    await page.mouse.click(x - 100, y - 100);
    await page.mouse.click(x + 100, y - 100);
    await page.mouse.click(x - 100, y + 100);
    await page.mouse.dblclick(x + 100, y + 100);
    await editor.getByLabel("Name").fill(HOSTILE);
    await editor.getByLabel("Group").fill(HOSTILE);
    await press(editor, "Save zone");
    await expectText(problemOf(page), /The outline crosses itself/);
    assert.equal(await corners.count(), 4);

    await handleOf(page, "Corner 3").click();
    await press(editor, "Remove corner");
    assert.equal(await handleOf(page, "Remove corner").isDisabled(), true);
    await dragByMouse(page, "Add a corner after corner 3", -100, 100);
    await dragByMouse(page, "Corner 1", 40, 0);
    await dragByMouse(page, "Corner 2", 50, 50);
    await press(editor, "Undo");
    await handleOf(page, "Corner 3").press("Shift+ArrowRight");
    await editor.getByLabel("Name").fill("Taken");
    await press(editor, "Save zone");
    await expectText(problemOf(page), /already a zone called “Taken”/);
    await editor.getByLabel("Name").fill(HOSTILE);
    await save(page);

    await expectZone(page, YARD);
    await expectTexts(page.locator("#place-name"), [HOSTILE]);
    const drawn = await zoneCalled(server, HOSTILE);
    assert.equal(drawn.group, HOSTILE);
    assert.deepEqual(await offsetsOf(page, drawn.geometry.coordinates[0].slice(1)), [
      "-100,100",
      "-60,-100",
      "100,-100",
      "120,100",
    ]);
    await server.restart();
    assert.deepEqual(await zoneCalled(server, HOSTILE), drawn);
    await page.reload();

    await press(page, "Edit zone");
    await dragByMouse(page, "Corner 1", 20, 20);
    const { name, version, geometry } = drawn;
    const theirs = { name, version, geometry, radius_m: null, group: "South" };
    await sendAs(server, "ada", "PUT", "zones", theirs);
    await press(editor, "Save zone");
    await expectText(problemOf(page), /Somebody else changed this zone/);
    assert.deepEqual((await zoneCalled(server, HOSTILE)).geometry, geometry);
    await press(editor, "Load their version");
    await expectText(problemOf(page), /This is their version/);
    assert.equal(await editor.getByLabel("Group").inputValue(), "South");

    await server.command("zones", "remove", HOSTILE);
    await press(editor, "Save zone");
    await press(editor, "Keep it as a new zone");
    await save(page);
    assert.deepEqual((await zoneCalled(server, HOSTILE)).geometry, geometry);

    await press(page, "Edit zone");
    await dragByMouse(page, "Corner 1", 20, 20);
    await page.keyboard.press("Escape");
    await submitForm(page, {}, "Discard");
    await editor.waitFor({ state: "hidden" });
    assert.equal(await corners.count(), 0);
    assert.deepEqual((await zoneCalled(server, HOSTILE)).geometry, geometry);
  },
);

scenario(
  "a circle is drawn by finger, and only the zones of one's groups can be changed",
  { device: PHONE, settings: 'units = "miles"' },
  async ({ server, page, open }) => {
    const editor = editorOf(page);
    const names = page.getByRole("table", { name: "Zones" }).locator("tbody th");
    const withHole = [
      rectangle(11.24, 43.7, 11.25, 43.71),
      rectangle(11.243, 43.703, 11.247, 43.707),
    ];
    const coordinates = [withHole, [rectangle(11.26, 43.7, 11.27, 43.71)]];
    const geometry = { type: "MultiPolygon", coordinates };
    await importZones(server, [
      { type: "Feature", properties: { name: "Islands", group: "North" }, geometry },
    ]);
    await addCircle(server, "Everybody's", { lat: 43.8, lon: 11.3 }, 50);
    await addCircle(server, "Hidden", { lat: 43.9, lon: 11.3 }, 50, "--group", "South");
    await server.addUser("nora", "dispatcher", ["North"]);
    await signIn(server, page, "nora");
    await open(`#/manage?section=zones&${OVER_THE_YARD}`);
    await expectTexts(names, ["Everybody's", "Islands"]);
    assert.equal(await handleOf(page, "Edit Everybody's").count(), 0);

    await press(page, "Draw a zone");
    await editor.getByLabel("Name").fill("Gate");
    await press(editor, "Save zone");
    await expectText(problemOf(page), /Put the circle on the map first/);
    const { x, y } = await middleOf(page.locator("#map"));
    await page.touchscreen.tap(x, y);
    await editor.getByLabel("Radius (ft)").fill("600");
    await dragByFinger(page, "Move the circle", -50, 30);
    // At this zoom, that is 600 ft more.
    await dragByFinger(page, "Resize the circle", 53, 0);
    const centre = (await editor.getByLabel("Middle").inputValue()).split(", ").map(Number);
    assert.deepEqual(await offsetsOf(page, [centre.toReversed()]), ["-50,30"]);
    await save(page);
    const gate = await zoneCalled(server, "Gate");
    assert.equal(gate.group, "North");
    assert.ok(Math.abs(gate.radius_m - 1200 * 0.3048) < 5, `${gate.radius_m} m`);

    const before = (await zoneCalled(server, "Islands")).geometry.coordinates;
    await page.getByRole("link", { name: "Manage" }).click();
    await press(page, "Edit Islands");
    await expectText(editor, /2 parts and 1 hole/);
    await press(editor, "Circle");
    await expectText(page.getByRole("dialog"), /2 parts and 1 hole/);
    await press(page.getByRole("dialog"), "Cancel");
    await dragByFinger(page, "Corner 1 of part 2", 10, 20);
    await save(page);
    const after = (await zoneCalled(server, "Islands")).geometry.coordinates;
    assert.deepEqual(after[0], before[0]);
    assert.notDeepEqual(after[1], before[1]);

    const watch = ["--on", "zone_left", "--zone", "Gate", "--group", "North"];
    await server.command("rules", "add", "Gate watch", ...watch);
    await page.getByRole("link", { name: "Manage" }).click();
    await press(page, "Delete Gate");
    await expectText(page.getByRole("dialog"), /Cannot delete.*Gate watch/s);
    await press(page.getByRole("dialog"), "Close");
    await press(page, "Delete Islands");
    await submitForm(page, {}, "Delete");
    await expectTexts(names, ["Everybody's", "Gate"]);
  },
);
