import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, get } from "node:https";
import { describe, it } from "node:test";
import express from "express";
import { sojourn } from "sojourn-express";
import { api, call, newUser, start, stored, url } from "./scene.mjs";

const MINUTE = 60_000;
const minutesLeft = (cookie) => Math.round((Date.parse(/Expires=([^;]+)/.exec(cookie)[1]) - Date.now()) / MINUTE);
const idleMinutes = async ({ token }) => (await stored(token)).idleTimeoutSeconds / 60;
const setMaxAge = (value) => (req) => Reflect.set(req.session.cookie, "maxAge", value);

describe("the cookie", () => {
  it("has express-session's defaults", async (t) => {
    const browser = await start(t);
    assert.equal((await browser.store({ a: 1 })).cookie, `connect.sid=${browser.token}; Path=/; HttpOnly`);
  });

  it("is Secure and not cached when the application itself serves HTTPS", async (t) => {
    const app = express().use(sojourn({ url, apiKey: "dev" }), (req, res) =>
      res.json(Reflect.set(req.session, "a", 1)),
    );
    // A pre-shared key gives real TLS without a certificate.
    const [psk, tls] = [Buffer.alloc(32, 1), { ciphers: "PSK-AES128-GCM-SHA256", maxVersion: "TLSv1.2" }];
    const server = createServer({ ...tls, pskCallback: () => psk }, app).listen(0, "127.0.0.1");
    await once(server, "listening");
    t.after(() => server.close().closeAllConnections());
    const client = { ...tls, pskCallback: () => ({ psk, identity: "test" }), checkServerIdentity() {} };
    const [{ headers }] = await once(get(`https://127.0.0.1:${server.address().port}`, client), "response");
    assert.match(headers["set-cookie"][0], /; HttpOnly; Secure$/);
    assert.equal(headers["cache-control"], "no-store");
  });

  for (const [when, options, setup, secure] of [
    ["behind a trusted proxy", {}, { trustProxy: true }, true],
    ["with the option proxy", { proxy: true }, {}, true],
    ["behind a proxy that is not trusted", {}, {}, false],
    ["when the application says no", { cookie: { secure: false } }, { trustProxy: true }, false],
  ]) {
    it(`is ${secure ? "" : "not "}Secure over HTTPS ${when}`, async (t) => {
      const browser = await start(t, options, setup);
      for (const handler of [(req) => call(req, "login", newUser()), (req) => call(req, "logout")]) {
        const { cookie } = await browser.visit(handler, { "X-Forwarded-Proto": "https" });
        assert.equal(cookie.includes("; Secure"), secure, cookie);
      }
    });
  }

  it("keeps an answer that sets or clears it out of caches, unless the application says otherwise", async (t) => {
    const browser = await start(t);
    const cacheControl = async (handler) => (await browser.visit(handler)).headers.get("Cache-Control");
    assert.equal(await cacheControl((req) => call(req, "login", newUser())), "no-store");
    assert.equal(await cacheControl((req) => Reflect.set(req.session, "a", 1)), null);
    assert.equal(await cacheControl((req) => call(req, "logout")), "no-store");
    const own = (req, res) => req.login(newUser(), () => res.writeHead(200, { "Cache-Control": "private" }).end());
    assert.equal(await cacheControl(own), "private");
  });

  it("follows the connection when secure is auto", async (t) => {
    const browser = await start(t, {
      proxy: true,
      cookie: () => ({ secure: "auto", sameSite: "auto", domain: "example.com" }),
    });
    const { cookie } = await browser.visit((req) => Reflect.set(req.session, "a", 1), { "X-Forwarded-Proto": "https" });
    assert.match(cookie, /Domain=example.com; Path=\/; HttpOnly; Secure; SameSite=None$/);
  });

  it("is not sent over plain HTTP when secure, and a warning says why", async (t) => {
    const browser = await start(t, { cookie: { secure: true } });
    assert.equal((await browser.store({ a: 1 })).cookie, undefined);
    assert.match(browser.log.join(), /trust proxy/);
  });

  it("keeps one session's maxAge until it is taken back", async (t) => {
    const browser = await start(t);
    await browser.login(newUser());
    assert.equal(minutesLeft((await browser.visit(setMaxAge(10 * MINUTE))).cookie), 10);
    assert.equal(await idleMinutes(browser), 10);
    assert.equal(await browser.json((req) => req.session.cookie.originalMaxAge), 10 * MINUTE);
    assert.equal(Math.round((await browser.json((req) => req.session.cookie.maxAge)) / MINUTE), 10);
    assert.equal((await browser.visit(() => 1)).cookie, undefined, "a read does not renew it");
    assert.equal(minutesLeft((await browser.store({ a: 1 })).cookie), 10, "a write does");
    assert.doesNotMatch((await browser.visit(setMaxAge(null))).cookie, /Expires/);
    assert.equal(await idleMinutes(browser), 30);
    assert.deepEqual(browser.log, []);
  });

  it("remembers a login whose maxAge is set after req.login", async (t) => {
    const browser = await start(t);
    const { cookie } = await browser.visit(async (req) => {
      await call(req, "login", newUser());
      req.session.cookie.expires = new Date(Date.now() + 20 * MINUTE);
    });
    assert.deepEqual([minutesLeft(cookie), await idleMinutes(browser)], [20, 20]);
  });

  it("rolls without being sent again", async (t) => {
    const browser = await start(t, { rolling: true, cookie: { maxAge: 5 * MINUTE } });
    assert.equal(minutesLeft((await browser.store({ a: 1 })).cookie), 12 * 60);
    assert.equal(await idleMinutes(browser), 5);
    assert.equal((await browser.store({ a: 2 })).cookie, undefined);
  });

  it("is not renewed by a login that is refused", async (t) => {
    const [browser, user] = [await start(t, { cookie: { maxAge: 5 * MINUTE } }), newUser()];
    await browser.store({ a: 1 });
    await api("PUT", `/v1/users/${user}/lock`);
    const { status, cookie } = await browser.login(user);
    assert.deepEqual([status, cookie], [403, undefined]);
  });

  it("is renewed with the response after an early save", async (t) => {
    const browser = await start(t, { cookie: { maxAge: 5 * MINUTE } });
    await browser.store({ a: 1 });
    const { cookie } = await browser.visit((req) => call(Object.assign(req.session, { a: 2 }), "save"));
    assert.equal(minutesLeft(cookie), 5);
  });

  it("is not renewed over a login that came after the request's save", async (t) => {
    const browser = await start(t, { cookie: { maxAge: 5 * MINUTE } });
    await browser.store({ a: 1 });
    const { status, cookie } = await browser.visit(async (req) => {
      await call(Object.assign(req.session, { a: 2 }), "save");
      await browser.login(newUser());
    });
    assert.deepEqual([status, cookie], [200, undefined]);
  });
});
