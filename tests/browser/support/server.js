import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { machine, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { LAN_HOST } from "./browser.js";

const BINARY =
  process.env.TRACKYARD_BIN ??
  fileURLToPath(new URL("../../../target/debug/trackyard", import.meta.url));

const FAKETIME = `/usr/lib/${machine()}-linux-gnu/faketime/libfaketimeMT.so.1`;

export const passwordOf = (name) => `the password of ${name}`;

/** A real Trackyard server with a data folder and ports of its own. */
export class Server {
  web = "http://127.0.0.1:0";
  ingest = "http://127.0.0.1:0";
  teltonika = "";
  wialon = "";
  log = "";
  /** TOML to add to the configuration file at the next start. */
  settings = "";
  #zone;
  #environment = {};
  #folder;
  #process;

  /** With `clock`, the server's own begins at that time. */
  static async create({ settings = "", zone = "Europe/Rome", clock }) {
    const server = new Server();
    server.#folder = await mkdtemp(join(tmpdir(), "trackyard-browser-"));
    server.settings = settings;
    server.#zone = zone;
    if (clock) {
      server.#environment = {
        LD_PRELOAD: FAKETIME,
        FAKETIME_TIMESTAMP_FILE: join(server.#folder, "clock"),
        FAKETIME_NO_CACHE: "1",
        FAKETIME_DONT_FAKE_MONOTONIC: "1",
      };
      await server.setClock(clock);
    }
    return server;
  }

  /** It runs on from there. Only for a server that was made with a `clock`. */
  async setClock(time) {
    const seconds = Math.round((Date.parse(time) - Date.now()) / 1000);
    const file = this.#environment.FAKETIME_TIMESTAMP_FILE;
    await writeFile(`${file}.new`, seconds < 0 ? `${seconds}` : `+${seconds}`);
    await rename(`${file}.new`, file);
  }

  /** The web address as another machine would have it. It needs `web.require_token`. */
  get lanWeb() {
    return this.web.replace("127.0.0.1", LAN_HOST);
  }

  get #arguments() {
    return [
      "--config",
      join(this.#folder, "config.toml"),
      "--data-dir",
      join(this.#folder, "data"),
    ];
  }

  async writeSettings() {
    const config = [
      `time_zone = "${this.#zone}"`,
      this.settings,
      "[listen]",
      `web = "${this.web.split("//")[1]}"`,
      'ingest = "127.0.0.1:0"',
      ...["teltonika", "wialon"].map((listener) => `${listener} = "127.0.0.1:0"`),
      'gt06 = ""',
    ];
    await writeFile(join(this.#folder, "config.toml"), config.join("\n"));
  }

  /** A second start keeps the web address, so that an open page can find the server again. */
  async start() {
    await this.writeSettings();
    this.#process = spawn(BINARY, [...this.#arguments, "serve"], {
      env: { ...process.env, ...this.#environment },
    });
    this.#process.stderr.on("data", (chunk) => (this.log += chunk));

    for await (const line of createInterface(this.#process.stdout)) {
      const [, listener, address] = /^(web|ingest)\s+(https?:\/\/[\d.:]+)/.exec(line) ?? [];
      if (listener) this[listener] = address;
      const [protocol] = /^(teltonika|wialon)\b/.exec(line) ?? [];
      if (protocol) this[protocol] = /[\d.]+:\d+/.exec(line)[0];
      if (line.startsWith("Ready")) return void this.#process.stdout.resume();
    }
    throw new Error(`The server did not start:\n${this.log}`);
  }

  async stop(signal = "SIGTERM") {
    const running = this.#process && this.#process.exitCode === null && !this.#process.signalCode;
    if (!running) return;
    this.#process.kill(signal);
    await once(this.#process, "exit");
  }

  async remove() {
    await this.stop("SIGKILL");
    await rm(this.#folder, { recursive: true, force: true });
  }

  async command(...words) {
    return (await promisify(execFile)(BINARY, [...this.#arguments, ...words])).stdout;
  }

  /** Its password is `passwordOf(name)`. With no groups, it sees the whole depot. */
  async addUser(name, role, groups = []) {
    const options = ["--role", role, ...groups.flatMap((group) => ["--group", group])];
    const words = ["users", "add", name, ...options];
    const adding = promisify(execFile)(BINARY, [...this.#arguments, ...words]);
    adding.child.stdin.end(`${passwordOf(name)}\n`);
    await adding;
  }

  async restart() {
    await this.stop();
    await this.start();
  }

  /** Gives the path of a new file that goes when the server does. */
  async addFile(name, text) {
    const path = join(this.#folder, name);
    await writeFile(path, text);
    return path;
  }

  async createReadToken() {
    return JSON.parse(await this.command("token", "create", "--scope", "read", "--json"));
  }

  /** Fixes without a time are live. */
  async post(...fixes) {
    const response = await fetch(`${this.ingest}/api/v1/fixes`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(fixes.map((fix) => ({ time: new Date().toISOString(), ...fix }))),
    });
    assert.equal(response.status, 200);
    assert.equal((await response.json()).accepted, fixes.length);
  }

  async get(path) {
    return (await fetch(`${this.web}/api/v1/${path}`)).json();
  }
}
