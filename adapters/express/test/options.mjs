import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { describe, it } from "node:test";
import { sojourn } from "sojourn-express";
import { directory, start, stored, url } from "./scene.mjs";

describe("options", () => {
  it("is one module for import and require", () => {
    assert.equal(createRequire(import.meta.url)("sojourn-express").sojourn, sojourn);
  });

  it("stops the start with a sentence that names the option and holds no secret", () => {
    const good = { url, apiKey: "hunter2" };
    for (const [options, sentence] of [
      [undefined, /set the option url/],
      [{ ...good, url: "" }, /set the option url/],
      [{ ...good, url: "localhost:8080" }, /url must begin with http/],
      [{ ...good, url: "http://a:hunter2@localhost" }, /url must not hold/],
      [{ url }, /apiKey or apiKeyFile/],
      [{ ...good, apiKeyFile: "key" }, /only one/],
      [{ url, apiKey: "hunter2\nmore" }, /apiKey must hold one line/],
      [{ url, apiKeyFile: join(directory, "absent") }, /apiKeyFile cannot be read: ENOENT/],
      [{ ...good, timeout: "5s" }, /timeout/],
      [{ ...good, sharedLogin: "false" }, /sharedLogin/],
      [{ ...good, eventAttributes: true }, /eventAttributes/],
      [{ ...good, namespace: "a:b" }, /namespace/],
      [{ ...good, userPath: "a..b" }, /userPath/],
      [{ ...good, name: "a b" }, /name is invalid/],
      [{ ...good, cookie: { sameSite: "sometimes" } }, /sameSite/],
      [{ ...good, cookie: { maxAge: "1h" } }, /maxAge/],
      [{ ...good, passive: ["/poll"] }, /passive must be a function/],
      [{ ...good, signCookie: true }, /need the option secret/],
      [{ ...good, secret: "hunter2", moveFrom: { client: { get() {} } } }, /moveFrom must be a RedisStore/],
      [{ ...good, unset: "forget" }, /unset/],
    ]) {
      const named = (error) => sentence.test(error.message) && !/hunter2|\n/.test(error.message);
      assert.throws(() => sojourn(options), named, String(sentence));
    }
  });

  it("takes express-session's options, and settings as people type them", async (t) => {
    const leftovers = { secret: ["a"], resave: true, genid: () => "x", fromUserId: Number, cookie: { signed: true } };
    const typed = { url: ` ${url}/ `, apiKey: "dev\n", userpath: "id" };
    const browser = await start(t, { ...leftovers, ...typed, store: {}, saveUninitialized: false });
    assert.equal((await browser.visit(() => 1)).cookie, undefined);
    await browser.store({ a: 1 });
    assert.deepEqual((await stored(browser.token)).attributes, { "express:a": 1 });
    assert.deepEqual(
      browser.log.map((line) => /the option (\S+) has no effect/.exec(line)[1]),
      ["secret", "resave", "genid", "fromUserId", "userpath", "cookie.signed"],
    );
  });

  it("answers 503 to a wrong key, and reads the key's file again at once", async (t) => {
    const apiKeyFile = join(directory, "key");
    writeFileSync(apiKeyFile, "outdated");
    const browser = await start(t, { apiKey: undefined, apiKeyFile });
    assert.equal((await browser.store({ a: 1 })).status, 503);
    assert.match(browser.log.join(), /401 unauthorized/);
    writeFileSync(apiKeyFile, "\ufeffdev\r\n");
    assert.equal((await browser.store({ a: 1 })).status, 200);
  });

  it("takes a wrong path in the url for an outage, not for a logout", async (t) => {
    const browser = await start(t, { url: `${url}/v1` });
    browser.token = "a-token-of-sixteen-or-more";
    const { status, cookie, text } = await browser.visit(() => 1);
    assert.deepEqual([status, cookie], [503, undefined]);
    assert.match(text, /url does not lead to the API/);
  });
});
