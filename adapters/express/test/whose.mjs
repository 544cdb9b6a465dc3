import assert from "node:assert/strict";
import { describe, it } from "node:test";
import flash from "connect-flash";
import { devices, recordSecondFactor } from "sojourn-express";
import { api, authenticate, call, changeId, create, newUser, sessionsOf, start, stored } from "./scene.mjs";

const countDevices = (req) =>
  devices(req).then(
    (list) => list.length,
    (error) => error.status,
  );
const whoIs = (browser) => browser.json((req) => req.user ?? null);

const verify = (req) => {
  req.session.verified = true;
  return recordSecondFactor(req, "otp");
};

describe("another application's login", () => {
  it("is accepted only with sharedLogin", async (t) => {
    const [shop, user] = [await start(t, { namespace: "shop" }), newUser()];
    await shop.login(user);
    for (const sharedLogin of [undefined, true]) {
      const admin = await start(t, { namespace: "admin", sharedLogin });
      admin.token = shop.token;
      assert.equal(await whoIs(admin), sharedLogin ? user : null);
      assert.equal(await admin.json(countDevices), sharedLogin ? 1 : 401);
    }
  });

  it("can get a second factor and further values in one request", async (t) => {
    const [shop, admin] = [await start(t, { namespace: "shop" }), await start(t, { sharedLogin: true })];
    await shop.login(newUser());
    admin.token = shop.token;
    await admin.visit(async (req) => {
      await verify(req);
      req.session.after = await countDevices(req);
    });
    const { authMethods, attributes } = await stored(admin.token);
    assert.deepEqual([authMethods, attributes["express:verified"], attributes["express:after"]], [["otp"], true, 1]);
  });

  it("gives way to this application's own stored login, and never replaces one that is unreadable", async (t) => {
    const [browser, user] = [await start(t, { sharedLogin: true }), newUser()];
    for (const [passport, want] of [
      [{ user: { id: user, role: "guest" } }, { id: user, role: "guest" }],
      [{ user: "someone else" }, user],
      [{ user: { nickname: "no id" } }, null],
      ["not an object", null],
      [{ $json: "{" }, null],
    ]) {
      browser.token = (await create({ userId: user, attributes: { "express:passport": passport } })).token;
      assert.deepEqual(await whoIs(browser), want, JSON.stringify(passport));
      await browser.login(user, { keepSessionInfo: true });
      assert.equal(await whoIs(browser), user);
    }
  });

  it("is not assumed when this application's own login is missing", async (t) => {
    const [browser, user] = [await start(t, { sharedLogin: true }), newUser()];
    await browser.login(user);
    await api("PATCH", "/v1/session", { token: browser.token, body: { attributes: { "express:passport": null } } });
    assert.equal(await whoIs(browser), null);
    assert.equal(await browser.json(countDevices), 401);
    assert.equal((await browser.visit((req) => recordSecondFactor(req, "otp"))).status, 401);
  });
});

describe("regenerate()", () => {
  async function loggedInForAMinute(t) {
    await api("PUT", "/v1/policies/minute", { body: { idleTimeoutSeconds: 60, absoluteTimeoutSeconds: 60 } });
    const [browser, user] = [await start(t, { policy: (req) => req.headers.policy }), newUser()];
    await browser.visit((req) => call(req, "login", user), { Policy: "minute" });
    return { browser, user, before: await stored(browser.token) };
  }

  it("keeps the policy, the deadline and the authentication", async (t) => {
    const { browser, before } = await loggedInForAMinute(t);
    await browser.visit(changeId);
    const after = await stored(browser.token);
    assert.notEqual(after.id, before.id);
    assert.equal(after.policy, "minute");
    for (const field of ["userId", "absoluteExpiresAt", "authenticatedAt", "attributes"]) {
      assert.deepEqual(after[field], before[field], field);
    }
  });

  it("is only a change of id when req.login refreshes the user", async (t) => {
    const { browser, user } = await loggedInForAMinute(t);
    await browser.visit(verify);
    const before = await stored(browser.token);
    await browser.visit((req) => call(req, "login", { id: user, name: "new" }));
    const after = await stored(browser.token);
    assert.notEqual(after.id, before.id);
    assert.deepEqual([after.authMethods, after.absoluteExpiresAt], [["otp"], before.absoluteExpiresAt]);
    assert.deepEqual(await whoIs(browser), { id: user, name: "new" });
  });

  for (const [how, login] of Object.entries({
    "passport.authenticate": (req, user) => authenticate(req, user),
    "its custom callback": (req, user) => authenticate(req, user, (found) => call(req, "login", found)),
    "req.login after req.logout": (req, user) => call(req, "logout").then(() => call(req, "login", user)),
  })) {
    it(`is a login inside ${how}, also for the same user`, async (t) => {
      const { browser, user, before } = await loggedInForAMinute(t);
      await browser.visit((req) => login(req, user));
      const after = await stored(browser.token);
      assert.equal(after.policy, "default");
      assert(after.absoluteExpiresAt > before.absoluteExpiresAt);
      assert.equal((await sessionsOf(user)).length, 1);
    });
  }

  it("keeps what a parallel request stored", async (t) => {
    const browser = await start(t);
    await browser.store({ a: 1, b: 1 });
    await browser.visit(async (req) => {
      await browser.store({ b: 2 });
      await changeId(req);
    });
    assert.deepEqual(await browser.values(), { a: 1, b: 2 });
  });

  it("does not log out the tab that wins a race of two", async (t) => {
    const [browser, user] = [await start(t), newUser()];
    await browser.login(user);
    const { status, cookie } = await browser.visit(async (req) => {
      await browser.visit(changeId);
      await changeId(req);
    });
    assert.deepEqual([status, cookie, await whoIs(browser)], [200, undefined, user]);
  });
});

describe("a logout with the cookie from before a change of id", () => {
  for (const [how, userPath, logout] of [
    ["req.logout", undefined, (req) => call(req, "logout")],
    ["destroy", "userId", (req) => call(req.session, "destroy")],
  ]) {
    it(`ends the login, by ${how}`, async (t) => {
      const [browser, user] = [await start(t, { userPath }), newUser()];
      await (userPath ? browser.store({ userId: user }) : browser.login(user));
      const oldCookie = { Cookie: `connect.sid=${browser.token}` };
      await browser.visit(changeId);
      await browser.visit((req) => void Object.assign(req.session, { userId: req.session.userId || null }), oldCookie);
      assert.equal((await sessionsOf(user)).length, 1, "a write is no logout");
      assert.equal((await browser.visit(logout, oldCookie)).status, 200);
      assert.deepEqual([browser.token, await sessionsOf(user)], ["", []]);
    });
  }
});

describe("an application's own req.logout", () => {
  it("can be called apart from its request", async (t) => {
    const browser = await start(t, { userPath: "userId" });
    await browser.store({ userId: newUser() });
    const { status } = await browser.visit((req) => {
      req.logout = () => call(req.session, "destroy");
      const { logout } = req;
      return logout();
    });
    assert.deepEqual([status, browser.token], [200, ""]);
  });
});

describe("a login", () => {
  it("gives each of two browsers with one cookie its own second factor", async (t) => {
    const [first, second, user] = [await start(t), await start(t), newUser()];
    await first.store({ cart: 1 });
    second.token = first.token;
    await first.login(user, { keepSessionInfo: true });
    await first.visit(verify);
    await second.login(user, { keepSessionInfo: true });
    assert.deepEqual(await second.values(), { cart: 1, passport: { user } });
    assert.equal((await stored(second.token)).authMethods, undefined);
    assert.deepEqual((await stored(first.token)).authMethods, ["otp"]);
  });

  it("ends the sessions of both of a browser's cookies", async (t) => {
    const [browser, other] = [await start(t), await start(t)];
    await Promise.all([browser.login(newUser()), other.login(newUser())]);
    const tokens = [browser.token, other.token];
    const Cookie = tokens.map((token) => `connect.sid=${token}`).join("; ");
    await browser.visit((req) => call(req, "login", newUser()), { Cookie });
    for (const token of tokens) assert.equal((await stored(token)).status, 404);
  });

  it("can be followed by a logout with a flash message", async (t) => {
    const [browser, user] = [await start(t, {}, { behind: [flash()] }), newUser()];
    await browser.login(user);
    await browser.visit(async (req) => {
      await call(req, "logout");
      req.flash("info", "goodbye");
    });
    assert.deepEqual([await browser.values(), await sessionsOf(user)], [{ flash: { info: ["goodbye"] } }, []]);
  });

  for (const eventAttributes of [undefined, "all"]) {
    it(`keeps its values ${eventAttributes ? "in the history if asked" : "out of the history"}`, async (t) => {
      const [browser, user] = [await start(t, { eventAttributes }), newUser()];
      await browser.login({ id: user, refreshToken: "hunter2" });
      await browser.visit((req) => call(req, "logout"));
      const { events } = await api("GET", `/v1/users/${user}/events`);
      assert.equal(events.length, 2);
      assert.equal(JSON.stringify(events).includes("hunter2"), eventAttributes === "all");
    });
  }
});

describe("recordSecondFactor", () => {
  it("changes the token, keeps the deadline, and saves the values with it", async (t) => {
    const [browser, user] = [await start(t), newUser()];
    await browser.login(user);
    const [old, before] = [browser.token, await stored(browser.token)];
    await browser.visit(verify);
    const after = await stored(browser.token);
    assert.deepEqual([after.authMethods, after.absoluteExpiresAt], [["otp"], before.absoluteExpiresAt]);
    assert.deepEqual(await browser.values(), { passport: { user }, verified: true });
    assert.equal((await stored(old)).status, 404);
  });

  it("goes with a login that is not saved yet", async (t) => {
    const [browser, userId] = [await start(t, { userPath: "userId" }), newUser()];
    await browser.visit((req) => {
      req.session.userId = userId;
      return verify(req);
    });
    assert.deepEqual(
      (await sessionsOf(userId)).map(({ authMethods }) => authMethods),
      [["otp"]],
    );
  });

  it("fails for a visitor, and stores nothing", async (t) => {
    const browser = await start(t);
    await browser.store({ a: 1 });
    assert.equal((await browser.visit(verify)).status, 401);
    assert.deepEqual(await browser.values(), { a: 1 });
  });

  it("fails if the session was replaced meanwhile, and leaves its successor alone", async (t) => {
    const [browser, user] = [await start(t), newUser()];
    await browser.login(user);
    const { status, cookie } = await browser.visit(async (req) => {
      await browser.visit(changeId);
      await verify(req);
    });
    assert.deepEqual([status, cookie, await browser.values()], [401, undefined, { passport: { user } }]);
    assert.equal((await stored(browser.token)).authMethods, undefined);
  });
});
