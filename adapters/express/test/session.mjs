import assert from "node:assert/strict";
import { describe, it } from "node:test";
import flash from "connect-flash";
import { api, call, create, newUser, start, stored } from "./scene.mjs";

describe("req.session", () => {
  it("gives back what JSON would", async (t) => {
    const browser = await start(t);
    const values = {
      none: null,
      half: "x\ud83dy",
      like: { $json: "1" },
      inner: { a: [null] },
      deep: JSON.parse("[".repeat(40) + "]".repeat(40)),
      when: new Date(0),
      empty: {},
    };
    await browser.store({ ...values, skipped: undefined, method() {} });
    assert.deepEqual(await browser.values(), JSON.parse(JSON.stringify(values)));
  });

  it("notices a change inside a value", async (t) => {
    const browser = await start(t);
    await browser.store({ cart: [1] });
    await browser.visit((req) => req.session.cart.push(2));
    assert.deepEqual(await browser.values(), { cart: [1, 2] });
  });

  it("lets no stored name hide a method or change the prototype", async (t) => {
    const browser = await start(t);
    browser.token = (await create({ attributes: { "express:save": 1, "express:__proto__": { admin: true } } })).token;
    assert.deepEqual(await browser.json((req) => [typeof req.session.save, "admin" in req.session]), [
      "function",
      false,
    ]);
  });

  it("names a value that cannot be stored, and stores nothing of that request", async (t) => {
    const browser = await start(t);
    await browser.store({ half: "x".repeat(40_000) });
    const before = await stored(browser.token);
    const circular = {};
    circular.self = circular;
    for (const [name, value] of Object.entries({ circular, otherHalf: "x".repeat(40_000) })) {
      const { status, text } = await browser.store({ small: 1, [name]: value });
      assert.equal(status, name === "otherHalf" ? 413 : 500);
      assert.match(text + browser.log.at(-1), new RegExp(name));
    }
    assert.deepEqual((await stored(browser.token)).attributes, before.attributes);
  });

  it("carries flash messages, and makes no session or write for reading none", async (t) => {
    const browser = await start(t, {}, { behind: [flash()] });
    assert.deepEqual(await browser.json((req) => req.flash("info")), []);
    assert.equal(browser.token, undefined);
    await browser.visit((req) => req.flash("info", "saved"));
    assert.deepEqual(await browser.json((req) => req.flash("info")), ["saved"]);
    const { version } = await stored(browser.token);
    assert.deepEqual(await browser.json((req) => req.flash("info")), []);
    assert.equal((await stored(browser.token)).version, version);
  });

  it("has the public id as its id", async (t) => {
    const browser = await start(t);
    await browser.store({ a: 1 });
    const { id } = await stored(browser.token);
    assert.deepEqual(await browser.json((req) => [req.sessionID, req.session.id]), [id, id]);
  });

  it("keeps an id that was read before the session existed, until a login", async (t) => {
    const browser = await start(t);
    const early = await browser.json((req) => {
      req.session.a = 1;
      return req.sessionID;
    });
    assert.equal(await browser.json((req) => req.sessionID), early);
    await browser.login(newUser(), { keepSessionInfo: true });
    assert.equal(await browser.json((req) => req.sessionID), (await stored(browser.token)).id);
  });

  it("saves, reloads and touches", async (t) => {
    const browser = await start(t);
    await browser.store({ a: 1 });
    const seen = await browser.json(async (req) => {
      req.session.a = 2;
      await call(req.session.touch(), "save");
      const { attributes } = await api("PATCH", "/v1/session", {
        token: browser.token,
        body: { attributes: { "express:b": 3 } },
      });
      req.session.unsaved = true;
      await call(req.session, "reload");
      return [attributes["express:a"], req.session.b, "unsaved" in req.session];
    });
    assert.deepEqual(seen, [2, 3, false]);
  });

  it("fails to reload a session that has ended, and does not make it anew", async (t) => {
    const browser = await start(t);
    await browser.store({ a: 1 });
    const { text, cookie } = await browser.visit(async (req) => {
      await api("DELETE", "/v1/session", { token: browser.token });
      const error = await call(req.session, "reload").catch((thrown) => thrown);
      req.session.b = 2;
      return error.code;
    });
    assert.deepEqual([text, cookie], ['"session_not_found"', undefined]);
  });

  it("regenerates without this application's values and with the others'", async (t) => {
    const browser = await start(t);
    const { token } = await create({ attributes: { "express:old": 1, "spring:cart": 2 } });
    browser.token = token;
    await browser.visit(async (req) => {
      await call(req.session, "regenerate");
      req.session.fresh = 3;
    });
    assert.equal((await stored(token)).status, 404);
    assert.deepEqual((await stored(browser.token)).attributes, { "express:fresh": 3, "spring:cart": 2 });
  });

  for (const [how, options, end, ends] of [
    ["destroy without a callback", {}, (req) => void req.session.destroy(), true],
    ["a maxAge of 0", {}, (req) => Reflect.set(req.session.cookie, "maxAge", 0), true],
    ["null, with unset: destroy", { unset: "destroy" }, (req) => Reflect.set(req, "session", null), true],
    ["null", {}, (req) => Reflect.set(req, "session", null), false],
  ]) {
    it(`${ends ? "ends" : "stays"} on ${how}`, async (t) => {
      const browser = await start(t, options);
      await browser.store({ a: 1 });
      const { token } = browser;
      await browser.visit(end);
      assert.equal((await stored(token)).status, ends ? 404 : undefined);
      assert.equal(browser.token, ends ? "" : token);
    });
  }
});
