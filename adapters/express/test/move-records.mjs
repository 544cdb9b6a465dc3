// Which of the old store's keys a move may delete, and which it must.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { logoutDevice, logoutEverywhere, logoutOthers } from "sojourn-express";
import { client, DAY, deploy, destroy, Tab, userOf } from "./move-scene.mjs";
import { api, authenticate, changeId, newUser, sessionsOf } from "./scene.mjs";

const idOf = (req) => req.sessionID;
const report = (counts) => ({ moved: 0, waiting: 0, failed: 0, ...counts });

describe("a move and the old store's keys", { concurrency: true, timeout: 300_000 }, () => {
  it("leaves keys that are no sessions as they are", async (t) => {
    const { moving, prefix } = await deploy(t);
    const keys = { "config:flags": '{"a":1}', counter: "42", empty: "", banner: '{"cookie":{"text":"Hi"}}' };
    for (const [key, value] of Object.entries(keys)) await client.set(prefix + key, value);
    assert.deepEqual(await moving.sessions.finishMove(), report({ failed: 4 }));
    for (const [key, value] of Object.entries(keys)) assert.equal(await client.get(prefix + key), value);
    assert.match(moving.log.join(), /cannot be read as a session/);
  });

  it("ends nothing, and keeps the cookie, if the serializer has been forgotten", async (t) => {
    const serializer = { stringify: (data) => btoa(JSON.stringify(data)), parse: (text) => JSON.parse(atob(text)) };
    const { stock, moving, prefix } = await deploy(t, { serializer });
    const [tabs, user] = [[new Tab(), new Tab()], newUser()];
    await Promise.all([tabs[0].login(stock, user), tabs[1].login(moving, user)]);
    const { moving: wrong } = await deploy(t, { prefix, saveUninitialized: undefined });
    assert.match((await wrong.sessions.health()).warning, /serializer/);
    assert.deepEqual(await wrong.sessions.finishMove(), report({ failed: 2 }));
    for (const tab of tabs) {
      assert.deepEqual([await tab.user(wrong), await tab.user(stock), await tab.user(moving)], [null, user, user]);
    }
  });

  it("takes nothing from another application that shares the prefix", async (t) => {
    const own = await deploy(t);
    const other = await deploy(t, { prefix: own.prefix, secret: "other", namespace: "other" });
    const [tabs, users] = [
      [new Tab(), new Tab(), new Tab()],
      [newUser(), newUser(), newUser()],
    ];
    await tabs[0].login(other.stock, users[0]);
    await tabs[1].login(other.moving, users[1]);
    await tabs[2].login(other.stock, users[2]);
    await api("PUT", `/v1/users/${users[2]}/lock`);
    await own.moving.sessions.finishMove();
    await api("DELETE", `/v1/sessions/${(await sessionsOf(users[0]))[0].id}`);
    await own.moving.sessions.finishMove();
    for (const [index, tab] of tabs.entries()) assert.equal(await tab.user(other.stock), users[index]);
    assert.deepEqual(await other.moving.sessions.finishMove(), report({ moved: 2 }));
    for (const index of [0, 1]) assert.equal(await tabs[index].user(other.moved), users[index]);
  });

  it("deletes a revoked session's record once a browser has shown that it is the application's", async (t) => {
    const { stock, moving, records } = await deploy(t);
    const [shown, swept, user] = [new Tab(), new Tab(), newUser()];
    await Promise.all([shown.login(stock, user), swept.login(stock, user)]);
    await shown.user(moving);
    await moving.sessions.finishMove();
    for (const { id } of await sessionsOf(user)) await api("DELETE", `/v1/sessions/${id}`);
    assert.deepEqual(await moving.sessions.finishMove(), report());
    assert.deepEqual([await shown.user(stock), (await records()).length], [null, 1]);
    assert.deepEqual([await swept.user(moving), await records()], [null, []]);
  });

  for (const [what, values] of Object.entries({
    "another user": () => ({ userId: newUser(), cart: 1 }),
    "a guest": () => ({ cart: 1 }),
  })) {
    it(`keeps a record that passes to ${what} without a new id`, async (t) => {
      const { stock, moving, moved, records } = await deploy(t, { userPath: "userId" });
      const [tab, first, next] = [new Tab(), newUser(), values()];
      await tab.store(stock, { userId: first });
      await tab.user(moving);
      const { token } = tab;
      const id = await tab.ask(stock, idOf);
      await tab.store(stock, { userId: undefined, ...next });
      for (const _again of [1, 2]) assert.deepEqual(await moving.sessions.finishMove(), report({ waiting: 1 }));
      assert.deepEqual(await sessionsOf(first), []);
      for (const instance of [stock, moving, stock, moved]) assert.deepEqual(await tab.values(instance), next);
      assert.deepEqual([await tab.ask(moved, idOf), (await records()).length], [id, 1]);
      // A request that left before the new cookie arrived must not replace it.
      const late = new Tab(token);
      await late.store(moving, { a: 1 });
      assert.deepEqual([late.token, await late.user(moving)], [token, null]);
    });
  }

  it("says at the start that users need toUserId, and keeps their logins until it is set", async (t) => {
    const { stock, prefix } = await deploy(t);
    const [tab, revoked] = [new Tab(), new Tab()];
    const [user, other] = [newUser(), newUser()].map((id) => ({ id, role: "editor" }));
    await Promise.all([tab.login(stock, user), revoked.login(stock, other)]);
    await api("DELETE", `/v1/users/${other.id}/sessions`);
    const { moving } = await deploy(t, { prefix, saveUninitialized: undefined });
    const { ok, error } = await moving.sessions.health();
    assert.deepEqual([ok, /toUserId/.test(error)], [false, true]);
    assert.deepEqual([await tab.user(moving), await revoked.user(moving)], [null, null]);
    await tab.store(moving, { returnTo: "/" });
    assert.deepEqual(await moving.sessions.finishMove(), report({ failed: 2 }));
    assert.deepEqual(await tab.user(stock), user);
    const mended = await deploy(t, { prefix, toUserId: ({ id }) => id });
    assert.deepEqual(await mended.moving.sessions.health(), { ok: true });
    assert.deepEqual(await tab.values(mended.moving), { passport: { user }, returnTo: "/" });
    assert.equal(await revoked.user(mended.moving), null);
    await tab.ask(mended.moving, (req) => authenticate(req, user));
  });

  for (const [name, end] of Object.entries({
    logoutDevice: (req, id) => logoutDevice(req, id),
    logoutOthers: (req) => logoutOthers(req),
    logoutEverywhere: (req) => logoutEverywhere(req),
    "store.destroy": (req, id) => req.sessionStore.destroy(id),
  })) {
    it(`${name} reaches express-session at once`, async (t) => {
      const instances = await deploy(t);
      for (const first of [instances.stock, instances.moving]) {
        const [ended, ender, user] = [new Tab(), new Tab(), newUser()];
        await ended.login(first, user);
        await ended.user(instances.moving);
        const [{ id }] = await sessionsOf(user);
        await ender.login(instances.moving, user);
        await ender.ask(instances.moving, (req) => end(req, id));
        assert.equal(await ended.user(instances.stock), null);
      }
    });
  }

  it("lets the store see what express-session has done, by either id", async (t) => {
    const { stock, moving, moved } = await deploy(t);
    const { store } = moving.sessions;
    const tab = new Tab();
    await tab.login(moving, newUser());
    const id = await tab.ask(moving, idOf);
    await tab.store(stock, { a: 1 });
    const session = await store.get(id);
    await store.set(id, Object.assign(session, { a: session.a + 1 }));
    assert.equal((await tab.values(stock)).a, 2);
    await tab.ask(stock, destroy);
    assert.equal(await store.get(id), null);

    await tab.login(stock, newUser());
    const imported = await tab.ask(moving, idOf);
    await tab.ask(moved, changeId);
    assert.equal(await moved.sessions.store.get(imported), null);
  });

  it("refuses a cookie whose secret has been retired, as express-session does", async (t) => {
    const before = await deploy(t);
    const { stock, moving } = await deploy(t, { prefix: before.prefix, secret: "new" });
    for (const first of [before.stock, before.moving]) {
      const [tab, user] = [new Tab(), newUser()];
      await tab.login(first, user);
      assert.deepEqual(
        [await tab.user(before.moving), await tab.user(stock), await tab.user(moving)],
        [user, null, null],
      );
    }
  });

  it("sweeps beside functions that read the request, and goes on after a record that fails", async (t) => {
    const cookie = (req) => ({ maxAge: DAY, secure: req.hostname.endsWith(".example") });
    const policy = (req) => (req.session.odd ? "missing" : undefined);
    const { stock, moving, moved } = await deploy(t, { cookie, policy });
    const [tab, user] = [new Tab(), newUser()];
    await Promise.all([tab.login(stock, user), new Tab().store(stock, { odd: true })]);
    assert.deepEqual(await moving.sessions.finishMove(), report({ moved: 1, failed: 1 }));
    assert.deepEqual(await tab.ask(moved, (req) => [userOf(req), req.session.cookie.originalMaxAge]), [user, DAY]);
  });
});
