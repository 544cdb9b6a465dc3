import assert from "node:assert/strict";
import { describe, it } from "node:test";
import flash from "connect-flash";
import express5 from "express";
import express4 from "express4";
import { devices, logoutDevice, logoutEverywhere } from "sojourn-express";
import { api, authenticate, call, create, newUser, sessionsOf, start, stored } from "./scene.mjs";

for (const [version, express] of Object.entries({ 4: express4, 5: express5 })) {
  describe(`Passport on Express ${version}`, () => {
    for (const keepSessionInfo of [false, true]) {
      it(`logs in and out with keepSessionInfo: ${keepSessionInfo}`, async (t) => {
        const [browser, user] = [await start(t, {}, { express }), newUser()];
        const kept = keepSessionInfo ? { cart: 1 } : {};
        await browser.store({ cart: 1 });
        await browser.login(user, { keepSessionInfo });
        assert.deepEqual(await browser.values(), { ...kept, passport: { user } });
        assert.equal((await stored(browser.token)).userId, user);
        await browser.visit((req) => call(req, "logout", { keepSessionInfo }));
        assert.deepEqual(await sessionsOf(user), []);
        assert.deepEqual(await browser.values(), kept);
        assert.equal(browser.token !== "", keepSessionInfo);
      });
    }

    it("reports a lock as a 403, or as the application likes", async (t) => {
      const [browser, user] = [await start(t, {}, { express, behind: [flash()] }), newUser()];
      await api("PUT", `/v1/users/${user}/lock`);
      await browser.store({ cart: 1 });
      assert.equal((await browser.login(user)).status, 403);
      const { status } = await browser.visit((req, res) =>
        req.login(user, (error) => {
          req.flash("error", error.code);
          res.redirect("/login");
        }),
      );
      assert.equal(status, 302);
      assert.deepEqual(await browser.values(), { cart: 1, flash: { error: ["user_locked"] } });
    });
  });
}

describe("the user", () => {
  it("is named by a number, or by an object's id", async (t) => {
    const browser = await start(t);
    for (const [user, id] of [
      [7, "7"],
      [{ id: 8, username: "x" }, "8"],
      [{ _id: { toJSON: () => "abc" } }, "abc"],
    ]) {
      await browser.login(user);
      assert.equal((await stored(browser.token)).userId, id);
      assert.deepEqual(await browser.json((req) => req.user), JSON.parse(JSON.stringify(user)));
    }
    assert.match((await browser.login({ nickname: "x" })).text, /set the option toUserId/);
  });

  it("may be kept anywhere, in any form", async (t) => {
    const mapping = {
      sharedLogin: true,
      userPath: "account",
      toUserId: ({ login }) => login,
      fromUserId: (login) => ({ login }),
    };
    const [browser, user] = [await start(t, mapping), newUser()];
    await browser.store({ account: { login: user } });
    assert.equal((await stored(browser.token)).userId, user);
    browser.token = (await create({ userId: user })).token;
    assert.deepEqual(await browser.values(), { account: { login: user } });
    await browser.store({ account: null });
    assert.equal((await sessionsOf(user)).length, 1);
  });

  it("stays logged in elsewhere when only this application does not know them", async (t) => {
    const [browser, user] = [await start(t, { sharedLogin: true }, { known: () => false }), newUser()];
    browser.token = (await create({ userId: user })).token;
    await browser.store({ a: 1 });
    assert.equal(await browser.json((req) => req.isAuthenticated()), false);
    assert.equal(await browser.json((req) => devices(req).catch((error) => error.status)), 401);
    await browser.visit((req) => call(req.session, "regenerate"));
    assert.equal((await stored(browser.token)).userId, user);
    await browser.visit((req) => call(req, "logout"));
    assert.deepEqual(await sessionsOf(user), []);
  });

  it("gets the policy that the request chooses", async (t) => {
    await api("PUT", "/v1/policies/staff", { body: {} });
    const browser = await start(t, { policy: (req) => req.user && "staff" });
    await browser.login(newUser());
    assert.equal((await stored(browser.token)).policy, "staff");
  });

  for (const [what, meanwhile] of Object.entries({
    nothing: () => {},
    "a write": (req) => call(Object.assign(req.session, { a: 1 }), "save"),
    "a save of the emptied session": (req) => call(req.session.regenerate(), "save"),
    "a failed reload": (req) => assert.rejects(call(req.session, "reload")),
  })) {
    it(`does not return after a revocation, ${what} and a regenerate`, async (t) => {
      const [browser, user] = [await start(t), newUser()];
      await browser.login(user);
      const { status, cookie } = await browser.visit(async (req) => {
        await api("DELETE", `/v1/users/${user}/sessions`);
        await meanwhile(req);
        await call(req.session, "regenerate");
        req.session.passport = { user };
      });
      assert.deepEqual([status, cookie, await sessionsOf(user)], [200, undefined, []]);
    });
  }

  for (const [what, refresh] of Object.entries({
    "req.user": (req) => call(req, "login", req.user),
    "a fresh copy of the user": (req) => call(req, "login", { id: req.user, name: "new" }, { keepSessionInfo: true }),
    "req.user after a strategy failed": (req) => authenticate(req, false, () => call(req, "login", req.user)),
    "req.user twice": (req) => call(req, "login", req.user).then(() => call(req, "login", req.user)),
  })) {
    it(`does not return after a revocation and req.login with ${what}`, async (t) => {
      const [browser, user] = [await start(t), newUser()];
      await browser.login(user);
      const { status, cookie } = await browser.visit(async (req) => {
        await api("DELETE", `/v1/users/${user}/sessions`);
        await refresh(req);
      });
      assert.deepEqual([status, cookie, await sessionsOf(user)], [200, undefined, []]);
    });
  }

  it("is not made by a fromUserId that gives a promise", async (t) => {
    await assert.rejects(start(t, { fromUserId: async (id) => id }), /fromUserId must be a function, not async/);
    const browser = await start(t, { sharedLogin: true, fromUserId: (id) => Promise.resolve(id) });
    browser.token = (await create({ userId: newUser() })).token;
    assert.match((await browser.visit(() => {})).text, /fromUserId must return the value itself/);
  });

  it("is logged in by either of two clicks on a second login", async (t) => {
    const [browser, user] = [await start(t), newUser()];
    await browser.login(user);
    let first;
    const second = await browser.visit(async (req) => {
      await browser.visit((other) => authenticate(other, user));
      first = browser.token;
      await authenticate(req, user);
    });
    assert.equal(second.status, 200);
    assert.notEqual(browser.token, first);
    assert.equal(await browser.json((req) => req.user), user);
    assert.equal((await sessionsOf(user)).length, 1);
  });

  it("keeps a newer login when a slow logout leaves a message", async (t) => {
    const [browser, user] = [await start(t, {}, { behind: [flash()] }), newUser()];
    await browser.login(user);
    const { status, cookie } = await browser.visit(async (req) => {
      assert.equal((await browser.visit((other) => authenticate(other, user))).status, 200);
      await call(req, "logout");
      req.flash("info", "goodbye");
    });
    assert.deepEqual([status, cookie], [200, undefined]);
  });

  it("ends their own devices only, and can log in again after ending all", async (t) => {
    const [browser, user] = [await start(t), newUser()];
    const [own, foreign] = [await create({ userId: user }), await create({ userId: newUser() })];
    await browser.login(user);
    const ids = [foreign.session.id, "../lock", "", own.session.id];
    assert.deepEqual(await browser.json((req) => Promise.all(ids.map((id) => logoutDevice(req, id)))), [
      false,
      false,
      false,
      true,
    ]);
    const listed = await browser.json(async (req) => {
      await logoutEverywhere(req);
      await call(req, "login", user);
      return devices(req);
    });
    assert.deepEqual(
      listed.map(({ id, current }) => [id, current]),
      [[(await stored(browser.token)).id, true]],
    );
  });
});
