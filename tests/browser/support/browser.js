import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export const PATIENCE_MS = 90_000;
/** It leads to this machine, but the browser treats it as another on a plain network. */
export const LAN_HOST = "depot.test";

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function findChromium() {
  const candidates = process.env.PATH.split(delimiter).flatMap((folder) =>
    ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)),
  );
  const found = process.env.CHROMIUM || candidates.find(isExecutable);
  if (!found) throw new Error("Chromium is not on PATH: install it, or set CHROMIUM.");
  return found;
}

export function launchBrowser(environment = {}) {
  return chromium.launch({
    env: { ...process.env, ...environment },
    executablePath: findChromium(),
    args: [
      // WebGL in software, for machines without a graphics card.
      "--enable-unsafe-swiftshader",
      "--disable-quic",
      "--no-proxy-server",
      `--host-resolver-rules=MAP ${LAN_HOST} 127.0.0.1`,
    ],
    timeout: PATIENCE_MS,
  });
}
