// Starts the provider and its control interface on loopback, and prints both addresses as one line of JSON.
// Usage: node server/main.js [--options JSON] [--exit-with-stdin]

import { once } from "node:events";
import { createServer } from "node:http";
import { controlHandler } from "./control.js";
import { exitWithStdin, options } from "./options.js";
import { createProvider } from "./provider.js";

/** @param {number} port */
async function listen(port) {
  // A client fails if it reuses a connection just as the server closes it, so idle connections stay open.
  const server = createServer({ keepAliveTimeout: 0 }).listen(port, "127.0.0.1");
  await once(server, "listening");
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { server, url: `http://127.0.0.1:${address.port}` };
}

if (exitWithStdin) {
  process.stdin.on("end", () => process.exit()).resume();
}

const issuer = await listen(options.port ?? 0);
const provider = await createProvider(issuer.url);
issuer.server.on("request", provider.callback());

const control = await listen(0);
control.server.on("request", controlHandler(provider));

console.log(JSON.stringify({ issuer: issuer.url, control: control.url }));
