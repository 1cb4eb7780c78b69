import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";

function degreesAndMinutes(degrees, digits) {
  const minutes = ((degrees % 1) * 60).toFixed(4).padStart(7, "0");
  return String(Math.floor(degrees)).padStart(digits, "0") + minutes;
}

/** For a place north and east of 0, 0. */
export function record({ time, lat, lon, speed_kmh, satellites = 9 }) {
  const [year, month, day, hour, minute, second] = time.slice(2, 19).split(/\D/);
  const place = [degreesAndMinutes(lat, 2), "N", degreesAndMinutes(lon, 3), "E"];
  return [day + month + year, hour + minute + second, ...place, speed_kmh, 0, 40, satellites].join(
    ";",
  );
}

/** Connects as a Wialon tracker, uploads some fixes from its black box, and hangs up. */
export async function uploadOverWialon(server, fixes) {
  const [host, port] = server.wialon.split(":");
  const socket = connect(Number(port), host);
  const replies = createInterface(socket);
  for (const [packet, reply] of [
    [`#L#${fixes[0].device};NA`, "#AL#1"],
    [`#B#${fixes.map(record).join("|")}`, `#AB#${fixes.length}`],
  ]) {
    socket.write(`${packet}\r\n`);
    assert.deepEqual(await once(replies, "line"), [reply]);
  }
  socket.end();
}

/** Sends lines to a listener of the test's server, and stays connected until that stops. */
export function sayAndStay(address, ...lines) {
  const [host, port] = address.split(":");
  const socket = connect(Number(port), host);
  // The server may reset a connection that it has no use for.
  socket.on("error", () => {});
  socket.resume().write(lines.map((line) => `${line}\r\n`).join(""));
  return socket;
}

/** Sends lines and hangs up, then waits until the server has too. */
export function say(address, ...lines) {
  const socket = sayAndStay(address, ...lines).end();
  return new Promise((resolve) => socket.on("close", resolve));
}
