// What time does to a move: cookies that expire, and deploys that are taken back for longer than a session lasts.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { client, countUp, DAY, deploy, destroy, Tab, userOf } from "./move-scene.mjs";
import { api, newUser, sessionsOf, until } from "./scene.mjs";

/** Moves a session that has a few seconds left, by a passive request, which leaves that deadline. */
async function nearItsEnd(t) {
  const instances = await deploy(t, { passive: (req) => req.headers.poll, saveUninitialized: undefined });
  const [tab, user] = [new Tab(), newUser()];
  await tab.login(instances.stock, user);
  const [key] = await instances.records();
  await client.pExpire(key, 4000);
  const { text } = await instances.moving.visit(userOf, { Cookie: `connect.sid=${tab.token}`, Poll: "1" });
  assert.equal(JSON.parse(text), user);
  return { ...instances, tab, user, key };
}

const idledOut = (user) => until(async () => (await sessionsOf(user)).length === 0);

describe("a move that takes time", { concurrency: true, timeout: 300_000 }, () => {
  it("keeps a user who stayed on express-session until Sojourn's session had idled out", async (t) => {
    const { stock, moving, moved, tab, user } = await nearItsEnd(t);
    await tab.ask(stock, countUp);
    await idledOut(user);
    assert.deepEqual(await moving.sessions.finishMove(), { moved: 0, waiting: 1, failed: 0 });
    for (const [index, instance] of [stock, moving, stock, moving, moved].entries()) {
      assert.deepEqual(await tab.ask(instance, countUp), [user, index + 2]);
    }
  });

  it("refuses that user after a revocation", async (t) => {
    const { stock, moving, tab, user, key } = await nearItsEnd(t);
    await tab.ask(stock, countUp);
    await idledOut(user);
    await api("DELETE", `/v1/users/${user}/sessions`);
    assert.deepEqual([await tab.user(moving), await client.exists(key)], [null, 0]);
  });

  it("keeps a user whose record expired after moveFrom had been removed", async (t) => {
    const { moving, moved, tab, user, key } = await nearItsEnd(t);
    await tab.ask(moved, countUp);
    await until(async () => !(await client.exists(key)));
    for (const instance of [moving, moved]) assert.equal(await tab.user(instance), user);
  });

  it("still takes a missing record for a logout once a request has moved the deadline", async (t) => {
    const { stock, moving, tab, key } = await nearItsEnd(t);
    const end = await client.pExpireTime(key);
    await tab.user(moving);
    await tab.ask(stock, destroy);
    await until(() => Date.now() > end + 100);
    assert.equal(await tab.user(moving), null);
  });

  it("keeps to a policy that cuts the lifetime, and deletes no record for it", async (t) => {
    const policy = `cut-${newUser().slice(-12)}`;
    await api("PUT", `/v1/policies/${policy}`, { body: { idleTimeoutSeconds: 600 } });
    const { stock, moving, records } = await deploy(t, { policy });
    const [tab, user] = [new Tab(), newUser()];
    await tab.login(stock, user);
    await client.pExpire((await records())[0], DAY / 2);
    assert.deepEqual([await tab.user(moving), await tab.user(stock), await tab.user(moving)], [null, user, user]);
  });

  for (const first of ["stock", "moving"]) {
    it(`keeps a rolling cookie from a ${first} instance alive, also after the move`, async (t) => {
      const instances = await deploy(t, {
        rolling: true,
        cookie: { maxAge: 600_000 },
        saveUninitialized: undefined,
        resave: true,
      });
      const { stock, moving, moved } = instances;
      const [tab, user] = [new Tab(), newUser()];
      const hoursLeft = async (instance) => {
        assert.equal(await tab.user(instance), user);
        return Math.round((tab.expires - Date.now()) / 3_600_000);
      };
      await tab.login(instances[first], user);
      await moving.sessions.finishMove();
      const sweptOnly = new Tab();
      await sweptOnly.login(stock, user);
      for (const _again of [1, 2]) assert.deepEqual([await hoursLeft(stock), await hoursLeft(moving)], [0, 12]);
      await hoursLeft(stock);
      await moving.sessions.finishMove();
      assert.equal(await hoursLeft(moved), 12);
      assert.equal(await sweptOnly.user(moved), user);
      assert(sweptOnly.expires > Date.now() + 3_600_000);
      for (const { token } of [tab, sweptOnly]) {
        assert.equal((await moved.visit(userOf, { Cookie: `connect.sid=${token}` })).cookie, undefined);
      }
    });
  }
});
