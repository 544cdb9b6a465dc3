// Moving over, beside real instances of express-session on connect-redis.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, it } from "node:test";
import { Redis } from "ioredis";
import { client, countUp, DAY, deploy, destroy, logout, path, Tab, userOf } from "./move-scene.mjs";
import { api, changeId, newUser, sessionsOf, until } from "./scene.mjs";

describe("moving over", { concurrency: true, timeout: 300_000 }, () => {
  it("keeps the cookie, the id and the time that is left, also under another secret", async (t) => {
    const { stock, moving, moved, records } = await deploy(t, { secret: ["new", "old"], cookie: { maxAge: 14 * DAY } });
    const [tab, user] = [new Tab(), newUser()];
    await tab.login(stock, user);
    const [key] = await records();
    const id = key.split(":")[1];
    await client.pExpire(key, 3 * DAY);
    assert.deepEqual(await moving.sessions.finishMove(), { moved: 1, waiting: 0, failed: 0 });
    const [{ expiresAt }] = await sessionsOf(user);
    assert.equal(Math.round((Date.parse(expiresAt) - Date.now()) / DAY), 3);
    const { sign } = await import("cookie-signature");
    for (const token of [tab.token, encodeURIComponent(`s:${sign(id, "old")}`)]) {
      for (const instance of [moving, moved, stock]) {
        const other = new Tab(token);
        assert.deepEqual(
          [await other.ask(instance, (req) => [req.user, req.sessionID]), other.token],
          [[user, id], token],
        );
      }
    }
    assert.equal((await moved.sessions.store.get(id)).passport.user, user);
    for (const token of [id, encodeURIComponent(`s:${sign(id, "wrong")}`)])
      assert.equal(await new Tab(token).user(moving), null);
  });

  it("gives a session without maxAge the old store's day, through ioredis", async (t) => {
    const ioredis = new Redis({ path });
    t.after(() => ioredis.disconnect());
    const { stock, moving } = await deploy(t, {}, ({ prefix }) => ({ client: ioredis, prefix }));
    const [tab, user] = [new Tab(), newUser()];
    await tab.login(stock, user);
    await moving.sessions.finishMove();
    assert.equal((await sessionsOf(user))[0].idleTimeoutSeconds, 86_400);
  });

  for (const first of ["stock", "moving"]) {
    it(`shares the values and the lifetime of a session from a ${first} instance`, async (t) => {
      const instances = await deploy(t);
      const { stock, moving, moved } = instances;
      const [tab, user] = [new Tab(), newUser()];
      await tab.login(instances[first], user);
      await tab.store(moving, { a: 1, b: 1, c: null });
      await tab.ask(stock, (req) => {
        Object.assign(req.session, { a: 2, b: undefined }).cookie.maxAge = 30 * DAY;
      });
      await tab.store(moved, { d: 1 });
      for (const instance of [moving, stock, moved]) {
        assert.deepEqual(await tab.values(instance), { passport: { user }, a: 2, c: null, d: 1 });
      }
      assert.equal((await sessionsOf(user))[0].idleTimeoutSeconds, 30 * 86_400);
    });
  }

  it("takes a login and a logout that change no id", async (t) => {
    const { stock, moving, moved } = await deploy(t, { userPath: "userId" });
    const [tab, userId] = [new Tab(), newUser()];
    await tab.store(moving, { cart: 1 });
    await tab.store(stock, { userId });
    assert.deepEqual(await moving.sessions.finishMove(), { moved: 0, waiting: 1, failed: 0 });
    for (const instance of [moving, stock, moved]) assert.deepEqual(await tab.values(instance), { cart: 1, userId });
    assert.equal((await sessionsOf(userId)).length, 1);
    await tab.store(stock, { userId: undefined });
    for (const instance of [moving, stock, moved]) assert.deepEqual(await tab.values(instance), { cart: 1 });
    assert.deepEqual(await sessionsOf(userId), []);
  });

  it("lets no slow write undo a logout, on either side", async (t) => {
    const { stock, moving, moved, records } = await deploy(t);
    for (const [writer, ender] of [
      [moving, stock],
      [stock, moving],
    ]) {
      const tab = new Tab();
      await tab.login(stock, newUser());
      const { token } = tab;
      await tab.ask(writer, async (req) => {
        await new Tab(token).ask(ender, destroy);
        req.session.a = 1;
      });
      for (const instance of [moving, stock, moved]) assert.equal(await new Tab(token).user(instance), null);
      assert.deepEqual(await records(), []);
    }
  });

  it("refuses a session from before a revocation or a lock, moved or not", async (t) => {
    const { stock, moving, records } = await deploy(t);
    for (const [method, what, presented] of [
      ["DELETE", "sessions", false],
      ["DELETE", "sessions", true],
      ["PUT", "lock", false],
    ]) {
      const [tab, user] = [new Tab(), newUser()];
      await tab.login(stock, user);
      if (presented) await tab.user(moving);
      await api(method, `/v1/users/${user}/${what}`);
      await tab.store(stock, { a: 1 });
      assert.deepEqual([await tab.user(moving), await records()], [null, []]);
    }
  });

  it("shuts no browser out for what its record holds", async (t) => {
    const { stock, moving, records } = await deploy(t);
    const many = Object.fromEntries(Array.from({ length: 300 }, (_, i) => [`v${i}`, i]));
    for (const [values, staysIn] of [
      [{ large: "x".repeat(200_000) }, true],
      [{ deep: JSON.parse("[".repeat(40) + "]".repeat(40)), half: "\ud83d" }, true],
      [many, false],
      [{ passport: { user: { nickname: "no id" } } }, false],
      ["not JSON", false],
    ]) {
      const [tab, user] = [new Tab(), newUser()];
      await tab.login(stock, user);
      if (typeof values === "string") await client.set((await records())[0], values);
      else await tab.store(stock, values);
      for (const _again of [1, 2]) assert.equal(await tab.user(moving), staysIn ? user : null);
      if (staysIn) assert.deepEqual(await tab.values(stock), { passport: { user }, ...values });
      await tab.login(moving, user);
      assert.equal(await tab.user(stock), user);
      await tab.ask(moving, logout);
      assert.deepEqual(await records(), []);
    }
  });

  it("shuts no browser out for a whole record, or any other cookie, that a script imported", async (t) => {
    const { stock, moved, records } = await deploy(t, { cookie: { maxAge: DAY } });
    await new Tab().store(stock, { a: 1 });
    const { cookie } = JSON.parse(await client.get((await records())[0]));
    const unusable = { originalMaxAge: "1d", maxAge: "1d", path: "/;", domain: 7, sameSite: "no", toJSON: 1 };
    for (const value of [cookie, unusable, { originalMaxAge: -1 }, { toString: 1 }, "text"]) {
      const [tab, user] = [new Tab(`s%3A${randomUUID()}.signature`), newUser()];
      const attributes = {
        "express:cookie": value,
        "express:id": value,
        "express:cookie.expires": value,
        "express:passport": { user },
      };
      await api("POST", "/v1/sessions/import", { body: { token: tab.token, userId: user, attributes } });
      assert.deepEqual(await tab.ask(moved, countUp), [user, 1]);
      const lifetime = value === cookie ? cookie.originalMaxAge : DAY;
      assert.equal(await tab.ask(moved, (req) => req.session.cookie.originalMaxAge), lifetime);
      await tab.ask(moved, destroy);
      assert.deepEqual(await sessionsOf(user), []);
    }
  });

  it("answers 503, and ends nothing, while the old store is away", async (t) => {
    const own = await client.duplicate().connect();
    const { moving, moved } = await deploy(t, {}, ({ prefix }) => ({ client: own, prefix }));
    const user = newUser();
    await moving.login(user);
    own.destroy();
    assert.equal((await moving.visit(userOf)).status, 503);
    assert.equal(await new Tab(moving.token).user(moved), user);
  });

  it("logs nobody out and lets nobody back, under traffic with racing logouts", async (t) => {
    const { stock, moving, moved } = await deploy(t, { cookie: { maxAge: DAY } });
    const pick = (list) => list[Math.floor(Math.random() * list.length)];
    let [instances, rounds, running] = [[stock], [], true];
    const loggedOut = [];
    const sleepers = await Promise.all(Array.from({ length: 5 }, () => loggedIn()));

    async function loggedIn() {
      const [tab, user] = [new Tab(), newUser()];
      await tab.login(pick(instances), user);
      return { tab, user };
    }
    /** Counts its requests in the session, and now and then gets a new id. */
    async function stayer(index) {
      const { tab, user } = await loggedIn();
      for (let n = 1; running; n++, rounds[index]++) {
        assert.deepEqual(await tab.ask(pick(instances), countUp), [user, n]);
        if (n % 7 === 0) await tab.ask(pick(instances), changeId);
        for (const seen of await Promise.all(instances.map((instance) => tab.user(instance)))) assert.equal(seen, user);
      }
    }
    /** Logs out while other requests use the cookie. A write of express-session's own can undo its logouts, so it only reads. */
    async function leaver(index) {
      for (; running; rounds[index]++) {
        const serving = instances;
        const { token } = (await loggedIn()).tab;
        const racers = serving.map((instance) => new Tab(token).ask(instance, instance === stock ? userOf : countUp));
        await Promise.all([...racers, new Tab(token).ask(pick(instances), pick([logout, destroy]))]);
        loggedOut.push(token);
        // Every other cookie is not presented again before the setting has gone.
        if (loggedOut.length % 2)
          for (const instance of instances) assert.equal(await new Tab(token).user(instance), null);
      }
    }
    const workers = [stayer, stayer, stayer, leaver, leaver, leaver];
    const traffic = Promise.all(workers.map((work, index) => work(index)));
    /** By a worker's second round, its requests to the earlier instances have ended. */
    async function phase(serving, length) {
      [instances, rounds] = [serving, workers.map(() => 0)];
      await Promise.race([traffic, until(() => !running || rounds.every((count) => count >= length))]);
    }
    try {
      await phase([stock], 3);
      let mixed = true;
      const sweeps = until(() => moving.sessions.finishMove().then(() => !mixed));
      await phase([stock, moving], 15).finally(() => {
        mixed = false;
      });
      await sweeps;
      await phase([moving], 3);
      const { waiting, failed } = await moving.sessions.finishMove();
      assert.deepEqual([waiting, failed], [0, 0]);
      await phase([moving, moved], 10);
      await phase([moved], 3);
    } finally {
      running = false;
    }
    await traffic;
    for (const { tab, user } of sleepers) assert.equal(await tab.user(moved), user);
    for (const token of loggedOut) assert.equal(await new Tab(token).user(moved), null);
  });
});
