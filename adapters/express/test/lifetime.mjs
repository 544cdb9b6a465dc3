import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { api, authenticate, call, changeId, newUser, start, stored, until } from "./scene.mjs";

const DAY = 86_400_000;
const daysLeft = async ({ token }) => Math.round((Date.parse((await stored(token)).expiresAt) - Date.now()) / DAY);

describe("the application's lifetime", () => {
  it("counts, from the cookie or from the store", async (t) => {
    for (const options of [{ cookie: { maxAge: 14 * DAY } }, { store: { ttl: 14 * 86_400 } }]) {
      const browser = await start(t, options);
      await browser.login(newUser());
      assert.deepEqual([await daysLeft(browser), await browser.sessions.health(), browser.log], [14, { ok: true }, []]);
    }
  });

  it("is long for a login with remember me, and short again for the next", async (t) => {
    const [browser, user] = [await start(t), newUser()];
    for (const next of [(req) => authenticate(req, user), (req) => call(req, "login", user)]) {
      await browser.visit(async (req) => {
        await authenticate(req, user);
        req.session.cookie.maxAge = 90 * DAY;
      });
      await browser.visit(changeId);
      assert.equal(await daysLeft(browser), 90);
      assert.doesNotMatch((await browser.visit(next)).cookie, /Expires/);
      assert.equal((await stored(browser.token)).idleTimeoutSeconds, 1800);
    }
  });

  it("is reported at start-up and in the health check when the policy cuts it", async (t) => {
    await api("PUT", "/v1/policies/hour", { body: { idleTimeoutSeconds: 3600 } });
    const browser = await start(t, { policy: "hour", cookie: { maxAge: 14 * DAY } });
    await until(() => browser.log.length > 0);
    const { ok, warning } = await browser.sessions.health();
    assert.match(warning, /1209600 s.*"hour".*3600 s/);
    assert.deepEqual([ok, browser.log], [true, [`sojourn: ${warning}`]]);
    await browser.login(newUser());
    assert.equal(await browser.json((req) => Math.ceil(req.session.cookie.maxAge / 3_600_000)), 1);
  });

  it("is reported likewise when the policy is mistyped", async (t) => {
    const browser = await start(t, { policy: "stafff" });
    await until(() => /stafff/.test(browser.log.join()));
    const { ok, error } = await browser.sessions.health();
    assert.deepEqual([ok, /stafff/.test(error)], [false, true]);
  });

  it("counts down in cookie.maxAge while the browser's cookie is not sent again", async (t) => {
    const browser = await start(t, { cookie: { maxAge: DAY } });
    await browser.store({ a: 1 });
    const latest = Date.now() + DAY;
    await sleep(20);
    await api("POST", "/v1/session/refresh", { token: browser.token });
    assert((await browser.json((req) => req.session.cookie.expires.getTime())) <= latest);
  });

  it("is not extended by passive requests, whether they read or write", async (t) => {
    const browser = await start(t, { rolling: true, cookie: { maxAge: 3000 }, passive: (req) => req.headers.poll });
    await browser.login(newUser());
    const { expiresAt } = await stored(browser.token);
    const poll = (req) => req.user && Object.assign(req.session, { at: Date.now() }).cookie.expires;
    await until(async () => {
      const end = JSON.parse((await browser.visit(poll, { Poll: "1" })).text);
      assert([null, expiresAt].includes(end), end);
      return end === null;
    });
  });
});
