import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** Receives alerts on loopback. It keeps the events of the messages that it answers with 200. */
export class Webhook {
  status = 200;
  events = [];
  #server = createServer(async (request, response) => {
    const message = await json(request);
    if (this.status === 200) this.events.push(...message.events);
    response.writeHead(this.status, { Connection: "close" }).end();
  });

  static async start() {
    const webhook = new Webhook();
    // It must not keep the test run alive.
    webhook.#server.listen(0, "127.0.0.1").unref();
    await once(webhook.#server, "listening");
    return webhook;
  }

  /** TOML that makes it the channel of that name. */
  settingsAs(name) {
    return `[notify.${name}]\nurl = "http://127.0.0.1:${this.#server.address().port}/"`;
  }
}
