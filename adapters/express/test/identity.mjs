import assert from "node:assert/strict";
import { describe, it } from "node:test";
import cookieParser from "cookie-parser";
import { Passport } from "passport";
import { Strategy as RememberMe } from "passport-remember-me";
import { describeLogin, logoutUpstream } from "sojourn-express";
import { api, authenticate, call, create, newUser, sessionsOf, start, stored } from "./scene.mjs";

const jwt = (claims) =>
  [{ alg: "none" }, claims, {}].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
const whoIs = (browser) => browser.json((req) => req.user ?? null);
const revoke = (user) => api("DELETE", `/v1/users/${user}/sessions`);

describe("a userId", () => {
  it("is the id of a user whose other fields only describe them", async (t) => {
    const [browser, id] = [await start(t), newUser()];
    const whole = { id, username: "ann", password_hash: "$2b$10$abc", createdAt: 1 };
    for (const user of [whole, JSON.stringify(whole), JSON.stringify({ access_token: jwt({ sub: id }), scope: "a" })]) {
      await browser.visit((req) => authenticate(req, user));
      assert.equal((await stored(browser.token)).userId, id);
    }
  });

  it("is never part of an identity, nor a secret", async (t) => {
    const browser = await start(t);
    for (const user of [
      { id: 7, type: "admin" },
      { id: 7, tenantId: 2 },
      { sub: "7", iss: "https://one.example" },
      JSON.stringify({ id: 7, type: "admin", password: "hunter2" }),
      JSON.stringify([7, "hunter2"]),
      [7, "admin"],
      "ann:$2b$10$hunter2",
      jwt({ sub: "7" }),
      String({}),
    ]) {
      const { status, text, cookie } = await browser.login(user);
      assert.deepEqual([status, cookie], [500, undefined], JSON.stringify(user));
      assert.match(text, /set the option toUserId/);
      assert.doesNotMatch(text, /hunter2/);
    }
    assert.equal((await (await start(t, { userPath: "accessToken" })).store({ accessToken: "opaque" })).status, 500);
  });

  it("may be made of several fields", async (t) => {
    const browser = await start(t, { toUserId: ({ type, id }) => `${type}:${id}` });
    await browser.login({ id: 7, type: "admin" });
    assert.equal((await stored(browser.token)).userId, "admin:7");
  });

  it("stays what it was for a session that is logged in", async (t) => {
    const [browser, user] = [await start(t), { id: newUser(), role: "editor" }];
    browser.token = (await create({ userId: user.id, attributes: { "express:passport": { user } } })).token;
    assert.equal((await browser.store({ a: 1 })).status, 200);
    assert.deepEqual(await whoIs(browser), user);
  });

  it("leaves nothing of a user who is not the session's", async (t) => {
    const browser = await start(t, { userPath: "user.name" });
    browser.token = (await create({ attributes: { "express:user": { name: "ann", admin: true } } })).token;
    assert.deepEqual(await browser.values(), {});
  });

  it("is given to a visitor whose session is full", async (t) => {
    const [browser, userId] = [await start(t, { userPath: "userId" }), newUser()];
    assert.equal((await browser.store({ small: 1, large: "x".repeat(65_480) })).status, 200);
    await browser.store({ userId });
    assert.deepEqual(await browser.values(), { small: 1, userId });
    assert.match(browser.log.join(), /left "express:large" behind/);
  });
});

describe("an impersonation", () => {
  async function impersonating(t) {
    const [browser, admin, target] = [await start(t), newUser(), newUser()];
    await browser.login(admin);
    await browser.visit((req) => {
      describeLogin(req, { impersonation: true });
      return call(req, "login", target);
    });
    assert.deepEqual([await whoIs(browser), (await stored(browser.token)).impersonator], [target, admin]);
    return { browser, admin };
  }

  it("ends when the impersonator is revoked, also on the way back", async (t) => {
    const { browser, admin } = await impersonating(t);
    const { status } = await browser.visit((req) => revoke(admin).then(() => call(req, "login", admin)));
    assert.deepEqual([status, await whoIs(browser), await sessionsOf(admin)], [401, null, []]);
  });

  it("gives way to the impersonator's own login", async (t) => {
    const { browser, admin } = await impersonating(t);
    await browser.login(admin);
    assert.deepEqual([await whoIs(browser), (await stored(browser.token)).impersonator], [admin, undefined]);
  });
});

describe("a remember-me cookie", () => {
  it("logs in only if it was issued after the latest revocation", async (t) => {
    const [browser, user] = [await start(t), newUser()];
    await revoke(user);
    for (const [rememberedAt, status] of [
      [new Date(Date.now() - 60_000), 401],
      [null, 401],
      [undefined, 500],
      [new Date(Date.now() + 1000), 200],
    ]) {
      const answer = await browser.visit((req) => {
        describeLogin(req, { rememberedAt });
        return call(req, "login", user);
      });
      assert.equal(answer.status, status, answer.text);
    }
  });

  it("of passport-remember-me is cleared after a revocation, and the password still works", async (t) => {
    const [passport, user] = [new Passport(), newUser()];
    passport.use(
      new RememberMe(
        (_token, done) => done(null, user),
        (_user, done) => done(null, "next"),
      ),
    );
    const browser = await start(t, {}, { passport, behind: [cookieParser(), passport.authenticate("remember-me")] });
    const remembered = () => browser.visit((req) => req.user ?? null, { Cookie: "remember_me=token" });
    assert.equal((await remembered()).text, `"${user}"`);
    assert.equal((await sessionsOf(user)).length, 1);
    await revoke(user);
    const { status, text, headers } = await remembered();
    assert.deepEqual([status, text, await sessionsOf(user)], [200, "null", []]);
    assert.match(headers.getSetCookie().join(), /^remember_me=;.*Max-Age=0$/);
    await browser.visit((req) => authenticate(req, user));
    assert.equal(await whoIs(browser), user);
  });
});

describe("a provider's logout", () => {
  for (const [how, login] of Object.entries({
    "was described": (req, id, upstream) => {
      describeLogin(req, { upstream });
      return call(req, "login", id);
    },
    "stored its ID token": (req, id, { issuer: iss, sid }) =>
      call(req, "login", { id, idToken: jwt({ iss, sub: id, sid }) }),
  })) {
    it(`ends a login that ${how}`, async (t) => {
      const [browser, upstream] = [await start(t), { issuer: "https://id.example", sid: newUser() }];
      await browser.visit((req) => login(req, newUser(), upstream));
      assert.equal(await (await start(t)).json((req) => logoutUpstream(req, upstream)), 1);
      assert.equal(await whoIs(browser), null);
    });
  }
});
