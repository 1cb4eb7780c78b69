#!/usr/bin/env node
// Measures the app against a server that something else is loading. See docs/map.md.
import { once } from "node:events";
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { PATIENCE_MS, launchBrowser } from "./support/browser.js";

const USAGE = `Usage: storm.js --web URL --ingest URL [--seconds 60] [--streams 200] [--bbox W,S,E,N]

Posts fixes for a vehicle named storm-probe, so use a server whose data does not matter.
The extra streams cover the whole world, or --bbox. TRACKYARD_TOKEN holds a read token, if needed.
Exits 1 if a fix takes over 2 s to reach the page, or a reading stream is dropped.`;
const PROBE = "storm-probe";
const TARGET_MS = 2000;
const GIVE_UP_MS = 30_000;

function readOptions() {
  const text = { type: "string" };
  try {
    const { values } = parseArgs({
      options: { web: text, ingest: text, seconds: text, streams: text, bbox: text },
    });
    const [seconds, streams] = [Number(values.seconds ?? 60), Number(values.streams ?? 200)];
    const [web, ingest] = [values.web, values.ingest].map(
      (address = "") => new URL(address.includes("://") ? address : `http://${address}`).origin,
    );
    if (seconds > 0 && streams >= 0) return { web, ingest, seconds, streams, bbox: values.bbox };
  } catch (error) {
    console.error(error.message);
  }
  console.error(USAGE);
  return process.exit(2);
}

const options = readOptions();
const token = process.env.TRACKYARD_TOKEN;
const headers = token ? { Authorization: `Bearer ${token}` } : {};

/** The first stream covers the whole world and never reads, as a frozen browser would not. */
async function openStream(index) {
  const reads = index > 0;
  const query = reads && options.bbox ? `?bbox=${options.bbox}` : "";
  const request = get(`${options.web}/api/v1/stream${query}`, { headers, agent: false });
  const [response] = await once(request, "response");
  if (response.statusCode !== 200) throw new Error(`A stream got status ${response.statusCode}`);

  const stream = { request, reads, bytes: 0, dropped: false };
  for (const side of [request, response]) side.on("error", () => (stream.dropped = true));
  response.on("end", () => (stream.dropped = true));
  if (reads) response.on("data", (chunk) => (stream.bytes += chunk.length));
  return stream;
}

async function postProbe(lat, lon) {
  const response = await fetch(`${options.ingest}/api/v1/fixes`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ device: PROBE, time: new Date().toISOString(), lat, lon }),
  });
  if (!response.ok) throw new Error(`The probe's fix got status ${response.status}`);
  await response.arrayBuffer();
}

/** Runs in the page. Gives the time of the first frame in which an element holds some text. */
function whenShown([id, text, giveUpMs]) {
  const deadline = Date.now() + giveUpMs;
  return new Promise((resolve) => {
    const node = document.getElementById(id);
    const finish = () => {
      observer.disconnect();
      resolve(Date.now());
    };
    const check = () => node.textContent.includes(text) && finish();
    const observer = new MutationObserver(check);
    observer.observe(node, { subtree: true, childList: true, characterData: true });
    setTimeout(finish, deadline - Date.now());
    check();
  });
}

/** Milliseconds from the start of `act` until the page shows its result. */
async function timeUntilShown(page, id, text, act) {
  const shown = page.evaluate(whenShown, [id, text, GIVE_UP_MS]);
  const start = Date.now();
  await act();
  return (await shown) - start;
}

async function measureFixes(page, home, deadline) {
  const delays = [];
  while (Date.now() < deadline) {
    const lat = (home.lat + (delays.length + 1) * 0.00002).toFixed(5);
    const post = () => postProbe(Number(lat), home.lon);
    delays.push(await timeUntilShown(page, "vehicle-facts", `${lat},`, post));
    // Uneven, so that the probes do not fall into step with the stream's own rhythm.
    await sleep(200 + Math.random() * 500);
  }
  return delays;
}

async function measureSearches(page, deadline) {
  const delays = [];
  const search = page.getByRole("searchbox");
  await search.focus();
  while (Date.now() < deadline) {
    const type = () => page.keyboard.insertText(PROBE);
    delays.push(await timeUntilShown(page, "fleet-count", "1 of ", type));
    await search.clear();
    // Most of the time the whole fleet is on the map, which is the costly case.
    await sleep(3000);
  }
  return delays;
}

function report(label, delays) {
  const sorted = delays.toSorted((a, b) => a - b);
  const at = (share) => `${sorted[Math.ceil(share * sorted.length) - 1]} ms`;
  console.log(
    `${label}: median ${at(0.5)}, p95 ${at(0.95)}, worst ${at(1)} (${sorted.length} samples)`,
  );
}

/** Opens the probe's panel with the whole fleet in view. */
async function openPage(browser) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 } });
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => console.error(error));
  if (token)
    await page.addInitScript((value) => sessionStorage.setItem("trackyard.token", value), token);

  await page.goto(options.web);
  await page.waitForURL(/at=/);
  const at = /at=([^&]+)/.exec(page.url())[1];
  const [lat, lon] = at.split(",").map(Number);
  await postProbe(lat, lon);
  // A past day keeps the probe's route, which is not being measured, off the map.
  await page.goto("about:blank");
  await page.goto(`${options.web}/#/map?at=${at}&vehicle=${PROBE}&day=2000-01-01`);
  await page.locator("#vehicle-facts", { hasText: "Position" }).waitFor();
  // The first drawing of the base map is start-up, not the steady state.
  await sleep(5000);
  return { page, home: { lat, lon } };
}

const browser = await launchBrowser();
const streams = [];
try {
  const { page, home } = await openPage(browser);
  while (streams.length < options.streams) streams.push(await openStream(streams.length));

  const deadline = Date.now() + options.seconds * 1000;
  const [fixes, searches] = await Promise.all([
    measureFixes(page, home, deadline),
    measureSearches(page, deadline),
  ]);

  const dropped = streams.filter((stream) => stream.reads && stream.dropped).length;
  const megabytes = Math.round(streams.reduce((sum, { bytes }) => sum + bytes, 0) / 1e6);
  console.log(`Fleet: ${await page.locator("#fleet-count").innerText()}`);
  console.log(`Streams: ${streams.length} held, ${dropped} dropped, ${megabytes} MB read`);
  report("Fix to page", fixes);
  report("Search", searches);
  process.exitCode = Math.max(...fixes) > TARGET_MS || dropped > 0 ? 1 : 0;
} finally {
  for (const { request } of streams) request.destroy();
  await browser.close();
}
