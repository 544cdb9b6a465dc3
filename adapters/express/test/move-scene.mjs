// A Redis for connect-redis, an application in each stage of its move, and a browser that can ask any of them.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { after } from "node:test";
import { RedisStore } from "connect-redis";
import expressSession from "express-session";
import { createClient } from "redis";
import { authenticate, call, directory, expiryOf, start } from "./scene.mjs";

export const DAY = 86_400_000;
export const path = join(directory, "old.sock");
const server = spawn("redis-server", ["--port", "0", "--unixsocket", path, "--save", ""], { stdio: "ignore" });
export const client = await createClient({ socket: { path } })
  .on("error", () => {})
  .connect();
after(async () => {
  client.destroy();
  server.kill();
  await once(server, "exit");
});

/** Starts one application in its three forms. */
export async function deploy(
  t,
  { prefix = `${randomUUID()}:`, serializer, ...options } = {},
  moveFrom = (store) => store,
) {
  const newStore = () => new RedisStore({ client, prefix, serializer });
  const common = { secret: "secret", resave: false, saveUninitialized: false, timeout: 60_000, ...options };
  const [stock, moving, moved] = await Promise.all([
    start(t, { ...common, store: newStore() }, { session: expressSession }),
    start(t, { ...common, moveFrom: moveFrom(newStore()) }),
    start(t, common),
  ]);
  return { stock, moving, moved, prefix, records: () => client.keys(`${prefix}*`) };
}

/** A browser that can ask any instance, and drops its cookie when that expires. */
export class Tab {
  constructor(token) {
    this.token = token;
  }

  async ask(instance, handler) {
    if (this.expires <= Date.now()) this.token = undefined;
    const { status, text, cookie } = await instance.visit(handler, { Cookie: `connect.sid=${this.token}` });
    assert.equal(status, 200, text);
    if (cookie) [this.token, this.expires] = [/=([^;]*)/.exec(cookie)[1], expiryOf(cookie)];
    return JSON.parse(text);
  }

  login = (instance, user) => this.ask(instance, (req) => authenticate(req, user));
  store = (instance, values) => this.ask(instance, (req) => void Object.assign(req.session, values));
  values = (instance) => this.ask(instance, valuesOf);
  user = (instance) => this.ask(instance, userOf);
}

export const valuesOf = (req) => ({ ...req.session, cookie: undefined, _sojourn: undefined });
export const userOf = (req) => req.user ?? req.session.userId;
export const countUp = (req) => [req.user, req.user && Object.assign(req.session, { n: (req.session.n ?? 0) + 1 }).n];
export const logout = (req) => call(req, "logout");
export const destroy = (req) => call(req.session, "destroy");
