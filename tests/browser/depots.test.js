// Forwarding between two real servers, as each of them shows it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after } from "node:test";
import { DUOMO } from "./support/fixtures.js";
import {
  HOSTILE,
  expectNoMarkup,
  expectRefusal,
  fillForm,
  manageAsAdmin,
  press,
  refusalsAndRestarts,
  rowsOf,
  sendAs,
  signIn,
  submitForm,
  withoutWebGl,
} from "./support/people.js";
import { eventually, expectText, scenario } from "./support/scenario.js";
import { Server } from "./support/server.js";

const others = [];
after(() => Promise.all(others.map((server) => server.remove())));

async function startOther(settings) {
  const server = await Server.create({ settings });
  others.push(server);
  await server.start();
  return server;
}

/** The settings with which "north" forwards to this office. */
async function forwardingTo(office) {
  const words = ["token", "create", "--scope", "depot", "--name", "north", "--json"];
  const { token } = JSON.parse(await office.command(...words));
  return `[forward.office]\nurl = "${office.ingest}"\ntoken = "${token}"\n`;
}

/** The arguments that a shell would give the command, if it were copied and pasted. */
async function argumentsOf(code) {
  const script = `trackyard() { printf '%s\\n' "$@"; }; ${await code.innerText()}`;
  return execFileSync("sh", ["-c", script], { encoding: "utf8" }).split("\n").slice(0, -1);
}

scenario(
  "a depot shows how far behind each destination is, and why",
  { expectedErrors: refusalsAndRestarts() },
  async ({ server, page, open }) => {
    await withoutWebGl(page.context());
    await open("#/operations");
    await expectText(page.locator("#alarms"), /No alarms/);
    assert.ok(await page.locator("#forwarding-card").isHidden());

    const office = await startOther();
    const absent = `${await server.addFile("stick", "")}-<img src=x>`;
    server.settings = `${await forwardingTo(office)}alarm_after = "3s"
      [forward.stick]\nurl = "file://${absent}"\ndepot = "north"`;
    await server.restart();
    await server.post({ device: "van", ...DUOMO });
    const [toOffice, toStick] = [0, 1].map((index) => page.locator("#forwarding li").nth(index));
    await expectText(toOffice, /^office head office\s+last delivered .* sent\s+Up to date\.$/);
    await expectText(toStick, /nothing delivered.*\d s behind\.\s+Held up: .*<img src=x>/s);
    await expectNoMarkup(page);
    assert.ok(await page.locator("#depots-card").isHidden());

    await office.stop();
    await server.post({ device: "van", ...DUOMO });
    await expectText(toOffice, /Overdue: \d+ s behind\.\s+Held up: \S/);
    await expectText(page.locator("#alarms"), /Forwarding is behind/);
  },
);

scenario(
  "head office shows its depots, and the commands that settle contested ids",
  { expectedErrors: refusalsAndRestarts() },
  async ({ server, page, open }) => {
    const hostile = `${HOSTILE}  \`a\` $HOME`;
    const fixes = () => [hostile, "--all"].map((device) => ({ device, ...DUOMO }));
    await server.post(...fixes());
    const north = await startOther(await forwardingTo(server));
    await north.post({ device: "van", ...DUOMO });
    await manageAsAdmin({ server, page, open }, "audit");
    await open("#/operations");
    const depots = page.locator("#depots");
    await expectText(depots, /^north\s+last contact [\d:]+\s+Current\.$/);

    await north.post(...fixes());
    await expectText(depots, /Fixes are held for 2 ids that are not its own/);
    await expectText(page.locator("#alarms"), /A depot has sent ids that are not its own/);
    await expectNoMarkup(page);
    const commandsFor = (text) =>
      depots.locator(".contested li", { hasText: text }).locator("code");
    const discard = await argumentsOf(commandsFor("--all").last());
    assert.deepEqual(discard, ["depots", "discard", "--from", "north", "--", "--all"]);
    await server.command(...discard.toSpliced(2, 0, "--yes"));
    await expectText(depots, /1 id that is not its own/);
    const move = await argumentsOf(commandsFor("=cmd").first());
    assert.deepEqual(move, ["depots", "move", "--to", "north", hostile]);
    await server.command(...move);
    await expectText(depots, /Current\.$/);

    await north.command("erase", "--device", "van", "--yes");
    await eventually(async () => assert.match(await server.command("audit"), /erase/));
    await north.stop();
    await server.command("depots", "resend", "north");
    await expectText(depots, /Catching up\. Last current: \d\d:\d\d/);
    // Sooner than the 30 s of silence.
    await server.restart();
    await expectText(depots, /(ago|just now)\s+Not in contact.*Last current: \d\d:\d\d/);

    await server.addUser("nia", "viewer", ["north"]);
    await signIn(server, page, "nia");
    await page.reload();
    await page.locator("#operations-view.held-to-groups #operations-totals dd").first().waitFor();
    assert.ok(await page.locator("#depots-card").isHidden());

    const { tokens } = await sendAs(server, "ada", "GET", "tokens");
    await server.command("token", "revoke", tokens[0].id);
    await server.command("depots", "remove", "north", "--yes");
    await signIn(server, page, "ada");
    await open("#/manage?section=audit");
    await page.reload();
    await expectText(rowsOf(page, "Erase"), /north\s+forwarded by that depot\s+Erase\s+van/);
    await expectText(rowsOf(page, "Trackers moved to a depot"), /to north/);
    await expectText(rowsOf(page, "held fixes discarded"), /north\s+--all/);
    await expectText(rowsOf(page, "asked to send everything again"), /north/);
    await expectText(rowsOf(page, "Depot removed"), /north/);
    await expectNoMarkup(page);
  },
);

scenario(
  "a depot's token comes with the settings to paste there",
  { expectedErrors: refusalsAndRestarts(400) },
  async (context) => {
    const { server, page } = context;
    const dialog = page.getByRole("dialog");
    await server.command("vehicles", "add", "Bus", "--group", "Buses");
    await manageAsAdmin(context, "tokens");
    await press(page, "Make token");
    await fillForm(page, { Sees: "Only some groups", Buses: true, For: "Forwarding from a depot" });
    assert.ok(await dialog.getByLabel("Sees").isHidden());
    await expectRefusal(page, { Name: "2nd yard" }, "Make token", /begins with a letter/);
    await submitForm(page, { Name: "north" }, "Make token");
    const snippet = await dialog.locator("pre").innerText();
    await press(dialog, "Close");
    await expectText(rowsOf(page, "north"), /Forwarding from a depot/);

    // A listener on loopback has no address to offer another machine.
    assert.match(snippet, /url = "https:\/\/office\.example\.org:5055"/);
    const north = await startOther(snippet.replace(/https:[^"]+/, server.ingest));
    await north.post({ device: "van", ...DUOMO });
    await context.open("#/operations");
    await expectText(page.locator("#depots"), /^north.*Current/s);
  },
);
