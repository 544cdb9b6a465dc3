// Each test here runs on express-session too, which is the specification.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import cookieParser from "cookie-parser";
import { doubleCsrf } from "csrf-csrf";
import express5 from "express";
import expressSession from "express-session";
import express4 from "express4";
import { sojourn } from "sojourn-express";
import { call, changeId, create, expiryOf, newUser, sessionsOf, start, stored, until } from "./scene.mjs";

const settings = { secret: "secret", resave: false, saveUninitialized: false, userPath: "userId" };
const idOf = (browser) => browser.json((req) => req.sessionID);

for (const [name, setup] of Object.entries({
  "express-session": { session: expressSession },
  "Sojourn with Express 4": { session: sojourn, express: express4 },
  "Sojourn with Express 5": { session: sojourn, express: express5 },
})) {
  /** Returns two instances of one application. Only Sojourn's can do with a store object each. */
  async function replicas(t, options = {}) {
    const stores = [new expressSession.MemoryStore()];
    stores.push(setup.session === sojourn ? new expressSession.MemoryStore() : stores[0]);
    const [browser] = await Promise.all(stores.map((store) => start(t, { ...settings, ...options, store }, setup)));
    return { browser, otherStore: stores[1] };
  }

  describe(`on ${name}`, () => {
    it("saveUninitialized lets csrf-csrf bind a token to a guest's id, through a login", async (t) => {
      const csrf = doubleCsrf({
        getSecret: () => "s",
        getSessionIdentifier: (req) => req.session.id,
        cookieName: "csrf",
      });
      const browser = await start(t, { ...settings, saveUninitialized: true }, { ...setup, behind: [cookieParser()] });
      const token = await browser.json((req) => csrf.generateCsrfToken(req, req.res));
      for (const userId of [undefined, newUser(), null]) {
        await browser.store({ userId });
        const headers = { Cookie: `connect.sid=${browser.token}; csrf=${token}`, "X-CSRF-Token": token };
        assert.equal((await browser.visit((req) => csrf.validateRequest(req), headers)).text, "true", String(userId));
      }
    });

    it("an id that is read after regenerate() stays", async (t) => {
      const browser = await start(t, settings, setup);
      for (const values of [{}, { a: 1 }, { userId: newUser() }]) {
        await browser.store(values);
        const before = await idOf(browser);
        const id = await browser.json((req) => call(req.session, "regenerate").then(() => req.sessionID));
        assert.notEqual(id, before);
        assert.equal(await idOf(browser), id);
      }
    });

    it("the id from before regenerate() finds nothing", async (t) => {
      const [{ browser, otherStore }, userId] = [await replicas(t), newUser()];
      await browser.store({ a: 1 });
      const id = await idOf(browser);
      await browser.store({ userId });
      await browser.visit(changeId);
      assert(!(await call(otherStore, "get", id)));
      await call(otherStore, "destroy", id);
      assert.deepEqual(await browser.values(), { a: 1, userId });
    });

    it("req.sessionStore saves the request's own session, with a login", async (t) => {
      const [{ browser }, userId] = [await replicas(t), newUser()];
      for (const values of [{ a: 1 }, { userId }]) {
        const saved = await browser.json(async (req) => {
          await call(req.sessionStore, "set", req.sessionID, Object.assign(req.session, values));
          return call(req.sessionStore, "get", req.sessionID);
        });
        assert.deepEqual([saved.a, saved.userId], [1, values.userId]);
      }
      assert.deepEqual(await browser.values(), { a: 1, userId });
    });

    it("the store works beside a cookie function that reads the request", async (t) => {
      const cookie = (req) => ({ secure: req.hostname.endsWith(".example") });
      const { browser, otherStore } = await replicas(t, { cookie });
      await browser.store({ userId: newUser(), a: 1 });
      const id = await idOf(browser);
      assert.equal((await call(otherStore, "get", id)).a, 1);
      await call(otherStore, "destroy", id);
      assert.deepEqual(await browser.values(), {});
    });

    it("the store logs out by an id from before the login, as keycloak-connect does", async (t) => {
      const [{ browser, otherStore }, userId] = [await replicas(t), newUser()];
      await browser.store({ returnTo: "/" });
      const id = await idOf(browser);
      await browser.store({ userId });
      const session = await call(otherStore, "get", id);
      assert.deepEqual([session.userId, session.returnTo], [userId, "/"]);
      delete session.userId;
      await call(otherStore, "set", id, session);
      assert.deepEqual([(await browser.values()).userId, await sessionsOf(userId)], [undefined, []]);
    });

    it("the store changes and destroys a session", async (t) => {
      const { browser, otherStore } = await replicas(t);
      const id = await browser.json((req) => Object.assign(req.session, { userId: newUser(), a: 1, b: 1 }).id);
      const { b: _removed, ...session } = await call(otherStore, "get", id);
      await call(otherStore, "set", id, { ...session, a: null });
      await call(otherStore, "touch", id, session);
      assert.deepEqual(await browser.values(), { userId: session.userId, a: null });
      await call(otherStore, "destroy", id);
      assert.deepEqual(await browser.values(), {});
      for (const unknown of [id, "", "../../policies", "sjn_none"]) assert(!(await call(otherStore, "get", unknown)));
    });

    it("req.sessionStore finds the request's own session", async (t) => {
      const { browser } = await replicas(t);
      await browser.json((req) => Object.assign(req.session, { a: 1 }).id);
      assert.equal((await browser.json((req) => call(req.sessionStore, "get", req.sessionID))).a, 1);
    });

    it("req.sessionStore gives a request a new session after destroy()", async (t) => {
      const [{ browser }, userId] = [await replicas(t), newUser()];
      for (const renew of [
        (req) => req.sessionStore.generate(req),
        (req) => call(req.sessionStore, "regenerate", req),
      ]) {
        await browser.store({ userId });
        await browser.json(async (req) => {
          await call(req.session, "destroy");
          await renew(req);
          req.session.notice = "Goodbye";
        });
        assert.deepEqual([await browser.values(), await sessionsOf(userId)], [{ notice: "Goodbye" }, []]);
      }
    });

    it("a library can take the id from a signed cookie", async (t) => {
      const { browser, otherStore } = await replicas(t);
      await browser.store({ a: 1 });
      assert.match(browser.token, /^s%3A/);
      const id = cookieParser.signedCookie(decodeURIComponent(browser.token), settings.secret);
      assert.deepEqual([(await call(otherStore, "get", id)).a, await browser.values()], [1, { a: 1 }]);
    });

    it("the store opens nothing for an id that lists and events show, which a browser could send", async (t) => {
      const [{ browser, otherStore }, userId] = [await replicas(t, { secret: ["new", "old"] }), newUser()];
      await browser.store({ a: 1 });
      const shown = [(await stored(/sjn_[\w-]+/.exec(browser.token)?.[0])).id];
      await browser.store({ userId });
      shown.push((await sessionsOf(userId))[0]?.id);
      if (setup.session === sojourn) for (const id of shown) assert.match(id, /^\w{14}$/);
      for (const id of [...shown, shown[1] + "A".repeat(18)]) assert(!(await call(otherStore, "get", id)), id);
      assert.equal((await call(otherStore, "get", await idOf(browser))).userId, userId);
    });
  });
}

describe("rolling, with the default saveUninitialized and a browser that honours Expires", {
  concurrency: true,
}, () => {
  for (const [name, session] of Object.entries({ "express-session": expressSession, Sojourn: sojourn })) {
    it(`keeps an active guest and user for longer than maxAge, and no idle one, on ${name}`, async (t) => {
      const maxAge = 4000;
      const options = { ...settings, saveUninitialized: undefined, rolling: true, cookie: { maxAge } };
      const instance = await start(t, options, { session });
      const ask = async (jar, handler = (req) => [req.sessionID, req.session.userId]) => {
        const Cookie = jar.cookie && expiryOf(jar.cookie) > Date.now() ? jar.cookie.split(";")[0] : "";
        const { cookie = jar.cookie, text } = await instance.visit(handler, { Cookie });
        jar.cookie = cookie;
        return JSON.parse(text);
      };
      const [guest, active, idle, userId] = [{}, {}, {}, newUser()];
      for (const jar of [active, idle]) await ask(jar, (req) => void Object.assign(req.session, { userId }));
      const end = Date.now() + maxAge + 100;
      const first = await Promise.all([ask(guest), ask(active)]);
      assert.deepEqual([first[0][1], first[1][1]], [null, userId]);
      await until(async () => {
        const isOver = Date.now() > end;
        assert.deepEqual(await Promise.all([ask(guest), ask(active)]), first);
        return isOver;
      });
      assert.equal((await ask(idle))[1], null);
    });
  }
});

describe("the store", () => {
  for (const order of ["before", "after"]) {
    it(`is left to a mount of express-session that takes it ${order} Sojourn`, async (t) => {
      const options = { ...settings, store: new expressSession.MemoryStore() };
      const sessions = order === "before" ? [expressSession, sojourn] : [sojourn, expressSession];
      const browsers = await Promise.all(sessions.map((session) => start(t, options, { session })));
      for (const browser of browsers) {
        await browser.store({ a: 1 });
        assert.deepEqual(await browser.values(), { a: 1 });
        assert.equal((await browser.json((req) => call(req.sessionStore, "get", req.sessionID))).a, 1);
      }
      assert.equal(await call(options.store, "length"), 1);
      assert.match(browsers[sessions.indexOf(sojourn)].log.join(), /express-session uses the option store too/);
    });
  }

  it("keeps a parallel change, logs nobody in, and shows no user whom Sojourn does not know", async (t) => {
    const browser = await start(t, settings);
    const { store } = browser.sessions;
    await browser.store({ a: 1, b: 1 });
    const id = await idOf(browser);
    const session = await store.get(id);
    await browser.store({ b: 2 });
    await store.set(id, Object.assign(session, { a: 2 }));
    await assert.rejects(store.set(id, { ...session, userId: "ann" }), /only a browser's own request/);
    assert.deepEqual(await browser.values(), { a: 2, b: 2 });
    const forged = await create({ attributes: { "express:userId": "ann" } });
    assert.equal((await store.get(forged.session.id)).userId, undefined);
    await assert.rejects(store.all(), /cannot list/);
  });
});
