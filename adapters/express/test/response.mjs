import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { describe, it } from "node:test";
import compression from "compression";
import express5 from "express";
import express4 from "express4";
import { sojourn } from "sojourn-express";
import { create, newUser, start, stored, url } from "./scene.mjs";

/** Starts a relay to Sojourn that can be cut, or can drop what it is sent. */
async function startRelay(t) {
  const sockets = new Set();
  const server = createServer((socket) => {
    const upstream = connect(new URL(url).port, "127.0.0.1");
    for (const end of [socket, upstream]) sockets.add(end.on("error", () => {}));
    socket.on("data", (data) => relay.silent || upstream.write(data));
    upstream.pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const relay = {
    url: `http://127.0.0.1:${server.address().port}`,
    silent: false,
    cut() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  t.after(relay.cut);
  return relay;
}

const chunks = Array.from({ length: 100 }, (_, i) => String(i % 10).repeat(5000));

for (const [name, setup] of Object.entries({
  "Express 4": { express: express4 },
  "Express 5": { express: express5 },
  "compression before the session": { before: [compression()] },
  "compression behind the session": { behind: [compression()] },
})) {
  describe(`a response with ${name}`, { timeout: 60_000 }, () => {
    for (const [how, send] of Object.entries({
      pipe: (res) => Readable.from(chunks).pipe(res),
      pipeline: (res) => pipeline(chunks, res),
      send: (res) => res.send(chunks.join("")),
    })) {
      it(`arrives whole through ${how}, with its cookie`, async (t) => {
        const browser = await start(t, {}, setup);
        const { text } = await browser.visit((req, res) => {
          req.session.a = 1;
          return send(res.type("text"));
        });
        assert(text === chunks.join(""));
        assert.deepEqual(await browser.values(), { a: 1 });
      });
    }

    it("streams events once the session is saved, and saves again at the end", async (t) => {
      const browser = await start(t, {}, setup);
      let finish;
      const answer = await browser.open((req, res) => {
        req.session.a = 1;
        res.writeHead(201, { "Content-Type": "text/event-stream", "Set-Cookie": "own=1" });
        res.write("first");
        res.flush?.();
        finish = () => {
          req.session.a = 2;
          res.end();
        };
      });
      const reader = answer.body.getReader();
      assert.equal(Buffer.from((await reader.read()).value).toString(), "first");
      assert.deepEqual([answer.status, answer.headers.getSetCookie()[0]], [201, "own=1"]);
      assert.deepEqual(await browser.values(), { a: 1 });
      finish();
      assert((await reader.read()).done);
      assert.deepEqual(await browser.values(), { a: 2 });
    });

    it("is a 503 in place of a stream whose write fails", async (t) => {
      const relay = await startRelay(t);
      const browser = await start(t, { url: relay.url }, setup);
      relay.cut();
      const answer = await browser.open((req, res) => {
        req.session.a = 1;
        Readable.from(chunks).pipe(res.type("text").cookie("own", "1"));
      });
      assert.deepEqual(
        [answer.status, answer.headers.get("Retry-After"), answer.headers.getSetCookie()],
        [503, "1", []],
      );
      assert.equal(await answer.text(), "Service Unavailable\n");
    });
  });
}

describe("a response", () => {
  it("looks sent while it is held, and a second answer does not change it", async (t) => {
    const browser = await start(t);
    let seen;
    const { status, text } = await browser.visit((req, res) => {
      req.session.a = 1;
      res.send("first");
      seen = [res.headersSent, res.writableEnded];
      res.status(404).send("the second answer");
    });
    assert.deepEqual([status, text, seen], [200, "first", [true, true]]);
  });

  it("is cut off when a write fails after it has begun", async (t) => {
    const relay = await startRelay(t);
    const browser = await start(t, { url: relay.url });
    await browser.store({ a: 1 });
    let finish;
    const answer = await browser.open((req, res) => {
      res.write("begun");
      req.session.a = 2;
      finish = () => res.end();
    });
    relay.cut();
    finish();
    await assert.rejects(answer.text());
  });

  it("does not report a logout whose error the application ignored", async (t) => {
    const relay = await startRelay(t);
    const browser = await start(t, { url: relay.url });
    await browser.login(newUser());
    const { status, cookie } = await browser.visit((req, res) => {
      relay.cut();
      req.session.destroy(() => res.clearCookie("connect.sid").redirect("/"));
    });
    assert.deepEqual([status, cookie], [503, undefined]);
  });

  it("is a 503 for every read of a list when Sojourn is silent", async (t) => {
    const relay = await startRelay(t);
    const browser = await start(t, { url: relay.url, timeout: 300 });
    browser.token = (await create({})).token;
    relay.silent = true;
    const answers = await Promise.all(Array.from({ length: 10 }, () => browser.visit(() => 1)));
    assert.deepEqual(new Set(answers.map(({ status }) => status)), new Set([503]));
    relay.silent = false;
    while ((await browser.visit(() => 1)).status !== 200);
  });

  it("is not needed: parallel WebSocket upgrades each get their own session", async () => {
    const middleware = sojourn({ url, apiKey: "dev", sharedLogin: true });
    const grants = await Promise.all(Array.from({ length: 100 }, () => create({ userId: newUser() })));
    await Promise.all(
      grants.map(async ({ token, session }) => {
        const req = { headers: { cookie: `connect.sid=${token}` } };
        assert.ifError(await new Promise((resolve) => middleware(req, {}, resolve)));
        assert.equal(req.session.passport.user, session.userId);
        req.session.a = 1;
        assert.ifError(await new Promise((resolve) => req.session.save(resolve)));
        assert.equal((await stored(token)).attributes["express:a"], 1);
      }),
    );
  });
});
