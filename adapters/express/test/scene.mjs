// A real `sojourn dev` for the test process, applications on it, and a browser.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import express5 from "express";
import { Passport } from "passport";
import { Strategy } from "passport-local";
import { sojourn } from "sojourn-express";
import { startSojourn } from "sojourn-express/testing";

export const directory = mkdtempSync(join(tmpdir(), "sojourn-"));

after(() => rmSync(directory, { recursive: true }));

const dev = await startSojourn({ fallback: false });
after(dev.stop);
export const { url } = dev;

/** Calls Sojourn as another program would. */
export async function api(method, path, { token, body } = {}) {
  const headers = { Authorization: "Bearer dev", ...(token && { "Session-Token": token }) };
  const answer = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
  return answer.status === 204 ? {} : answer.json();
}

export const stored = (token) => api("GET", "/v1/session?touch=false", { token });
export const create = (body) => api("POST", "/v1/sessions", { body });
export const sessionsOf = async (user) => (await api("GET", `/v1/users/${user}/sessions`)).sessions;
export const newUser = () => `user-${randomUUID()}`;
export const call = (object, method, ...args) => promisify(object[method]).call(object, ...args);

/** Returns when a browser drops the cookie of a Set-Cookie header. */
export const expiryOf = (header) => Date.parse(/Expires=([^;]*)/.exec(header)?.[1] ?? "9999");

/** Changes the session's id without a login, as applications of express-session do. */
export async function changeId(req) {
  const values = { ...req.session };
  await call(req.session, "regenerate");
  Object.assign(req.session, values);
}

/** Runs passport-local with credentials that it accepts for `user`, or refuses if that is false. */
export function authenticate(req, user, callback) {
  const strategy = new Strategy((_name, _password, done) => setImmediate(done, null, user));
  req.body = { username: "name", password: "password" };
  return new Promise((resolve, reject) => {
    const next = (error) => (error ? reject(error) : resolve());
    const custom = callback && ((_error, found) => resolve(callback(found)));
    req._passport.instance.authenticate(strategy, {}, custom)(req, req.res, next);
  });
}

/** Waits until the condition holds, for as long as the test may take. */
export async function until(condition) {
  for (const deadline = Date.now() + 60_000; !(await condition()); await sleep(25)) {
    assert(Date.now() < deadline, `still false: ${condition}`);
  }
}

/** Serves an application or a server on a free port until the test ends. */
export async function listen(t, app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(server, { url: `http://127.0.0.1:${server.address().port}` });
}

/**
 * Starts an application with Passport, and returns a browser of it. `visit(handler)` makes one request that
 * the handler serves; if the handler does not answer, its result is the answer.
 */
export async function start(
  t,
  options = {},
  {
    express = express5,
    session = sojourn,
    before = [],
    behind = [],
    known,
    trustProxy = false,
    passport = new Passport(),
  } = {},
) {
  passport.serializeUser((user, done) => done(null, user));
  passport.deserializeUser((user, done) => done(null, known?.(user) === false ? false : user));
  const [handlers, log] = [[], []];
  const app = express().set("trust proxy", trustProxy);
  const sessions = session({ url, apiKey: "dev", log: (line) => log.push(line), ...options });
  app.use(...before, sessions);
  app.use(passport.initialize(), passport.session(), ...behind);
  app.get("/:n", async (req, res, next) => {
    const handler = handlers[req.params.n];
    try {
      const result = await handler(req, res);
      if (handler.length < 2) res.json(result ?? null);
    } catch (error) {
      next(error);
    }
  });
  // Like many applications' handlers, this one ignores the error's status.
  app.use((error, _req, res, _next) => res.status(500).json(error.message));
  const server = await listen(t, app);

  const browser = {
    log,
    sessions,
    server,
    token: undefined,
    async open(handler, headers = {}) {
      const cookie = browser.token ? { Cookie: `connect.sid=${browser.token}` } : {};
      if (!handlers.includes(handler)) handlers.push(handler);
      const address = `${server.url}/${handlers.indexOf(handler)}`;
      const answer = await fetch(address, { headers: { ...cookie, ...headers }, redirect: "manual" });
      answer.cookie = answer.headers.getSetCookie().find((line) => line.startsWith("connect.sid="));
      if (answer.cookie) browser.token = /=([^;]*)/.exec(answer.cookie)[1];
      return answer;
    },
    async visit(handler, headers) {
      const answer = await browser.open(handler, headers);
      return { status: answer.status, cookie: answer.cookie, headers: answer.headers, text: await answer.text() };
    },
    async json(handler) {
      const { status, text } = await browser.visit(handler);
      assert.equal(status, 200, text);
      return JSON.parse(text);
    },
    store: (values) => browser.visit((req) => void Object.assign(req.session, values)),
    login: (user, settings = {}) => browser.visit((req) => call(req, "login", user, settings)),
    values: () => browser.json((req) => ({ ...req.session, cookie: undefined })),
  };
  return browser;
}
