import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { sojourn } from "sojourn-express";
import { api, call, create, newUser, sessionsOf, stored, url } from "./scene.mjs";

/**
 * Starts the middleware behind a proxy that records each list. `spoil(list, answer)` may change or delay Sojourn's
 * answer. `open(cookie)` runs the middleware at once, as a WebSocket server does, so a loop of them is one turn.
 */
async function startRecorded(t, options = {}) {
  const lists = [];
  const server = createServer(async (req, res) => {
    if (req.method === "GET") return res.end("{}"); // the check at start-up
    const body = await text(req);
    const list = {
      operation: req.url.split("/").at(-1),
      items: JSON.parse(body).items,
      bytes: Buffer.byteLength(body),
    };
    lists.push(list);
    const answer = await fetch(url + req.url, { method: "POST", headers: { Authorization: "Bearer dev" }, body });
    const reply = { status: answer.status, body: await answer.json() };
    await scene.spoil?.(list, reply);
    res.writeHead(reply.status).end(JSON.stringify(reply.body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const address = `http://127.0.0.1:${server.address().port}`;
  const middleware = sojourn({ url: address, apiKey: "dev", userPath: "userId", timeout: 30_000, ...options });
  const scene = {
    lists,
    /** Returns the operation and length of each list since the last time. */
    taken: () => lists.splice(0).map(({ operation, items }) => `${operation} ${items.length}`),
    open(cookie) {
      const req = { headers: { cookie: cookie && `connect.sid=${cookie}` } };
      return new Promise((resolve, reject) => middleware(req, {}, (error) => (error ? reject(error) : resolve(req))));
    },
  };
  return scene;
}

const range = (length) => Array.from({ length }, (_, i) => i);
const visitors = (count) =>
  Promise.all(range(count).map(async (n) => (await create({ attributes: { "express:n": n } })).token));
const save = (req, values) => call(Object.assign(req.session, values), "save");
const statusesOf = async (promises) => (await Promise.allSettled(promises)).map(({ reason }) => reason?.status ?? 200);
const unavailable = { status: 503, code: "store_unavailable", detail: "spoiled by the test" };

/** A busy machine can make Sojourn return a slow item, which then travels alone. */
const shared = (lists) => lists.filter((list) => !list.endsWith(" 1")).sort();

describe("the requests of one turn", () => {
  it("share one call, reads and commits apart, and each gets its own result", async (t) => {
    const [{ open, taken }, tokens] = [await startRecorded(t), await visitors(5)];
    const writers = await Promise.all(tokens.slice(0, 3).map(open));
    assert.deepEqual(shared(taken()), ["read 3"]);
    const saves = writers.map((req) => save(req, { twice: 2 * req.session.n }));
    const readers = await Promise.all(tokens.slice(3).map(open));
    await Promise.all(saves);
    assert.deepEqual(shared(taken()), ["commit 3", "read 2"]);
    assert.deepEqual(
      [...writers, ...readers].map((req) => req.session.n),
      range(5),
    );
    for (const n of range(3)) assert.equal((await stored(tokens[n])).attributes["express:twice"], 2 * n);
  });

  it("are split by their number", async (t) => {
    const [{ open, taken }, tokens] = [await startRecorded(t), await visitors(5)];
    const requests = await Promise.all(range(130).map((i) => open(tokens[i % 5])));
    assert.deepEqual(shared(taken()), ["read 2", "read 64", "read 64"]);
    assert.deepEqual(
      requests.map((req) => req.session.n),
      range(130).map((i) => i % 5),
    );
  });

  it("are split sooner if they write", async (t) => {
    const { open, taken } = await startRecorded(t);
    const requests = await Promise.all(range(34).map(() => open()));
    await Promise.all(requests.map((req, n) => save(req, { n })));
    assert.deepEqual(shared(taken()), ["commit 16", "commit 16", "commit 2"]);
  });

  it("are split below 128 KiB, counted in bytes", async (t) => {
    const { open, lists, taken } = await startRecorded(t);
    const requests = await Promise.all(range(4).map(() => open()));
    await Promise.all(requests.map((req) => save(req, { text: "é".repeat(25_000) })));
    assert(lists.every(({ bytes }) => bytes < 128 * 1024));
    assert.deepEqual(shared(taken()), ["commit 2", "commit 2"]);
  });

  it("do not include a read that comes after the call was sent", async (t) => {
    const [scene, [token]] = [await startRecorded(t), await visitors(1)];
    let afterLogout;
    scene.spoil = async () => {
      scene.spoil = undefined;
      await api("DELETE", "/v1/session", { token });
      afterLogout = await scene.open(token);
    };
    assert.equal((await scene.open(token)).session.n, 0);
    assert.equal(afterLogout.session.n, undefined);
  });
});

describe("an item that gets a 503", () => {
  it("is repeated alone and unchanged, so a login happens once", async (t) => {
    const [scene, users] = [await startRecorded(t), range(3).map(newUser)];
    scene.spoil = ({ items }, { body }) => {
      if (items.length > 1) body.results[1] = { error: unavailable };
    };
    const requests = await Promise.all(users.map(() => scene.open()));
    await Promise.all(requests.map((req, i) => save(req, { userId: users[i] })));
    const [first, ...repeats] = scene.lists.map(({ items }) => items);
    assert.deepEqual(
      repeats.filter(([item]) => item.userId === users[1]),
      [[first[1]]],
    );
    for (const user of users) assert.equal((await sessionsOf(user)).length, 1);
  });

  it("fails alone after three attempts", async (t) => {
    const [scene, tokens] = [await startRecorded(t), await visitors(2)];
    const hasFirst = ({ items }) => items[0].cookies[0] === tokens[0];
    scene.spoil = (list, { body }) => {
      if (hasFirst(list)) body.results[0] = { error: unavailable };
    };
    assert.deepEqual(await statusesOf(tokens.map(scene.open)), [503, 200]);
    assert.equal(scene.lists.filter(hasFirst).length, 3);
  });

  it("is repeated within the timeout of its first attempt", async (t) => {
    const [scene, [token]] = [await startRecorded(t, { timeout: 3000 }), await visitors(1)];
    const halfway = sleep(1500);
    scene.spoil = (_, { body }) => {
      body.results[0] = { error: unavailable };
      return scene.lists.length === 1 ? halfway : new Promise(() => {});
    };
    const started = performance.now();
    await assert.rejects(scene.open(token), /the timeout passed/);
    assert(performance.now() - started < 4400, "a timeout of its own would end after 4.5 s");
    assert.deepEqual(scene.taken(), ["read 1", "read 1"]);
  });
});

describe("a bad item", () => {
  it("with a huge or broken cookie costs its neighbours nothing", async (t) => {
    const [{ open }, [token]] = [await startRecorded(t), await visitors(1)];
    const cookies = [token, "x".repeat(200_000), "x".repeat(60_000), "half\ud83d\u0000", token];
    const requests = cookies.map(open);
    assert.deepEqual(await statusesOf(requests), [200, 413, 200, 200, 200]);
    assert.deepEqual([(await requests[0]).session.n, (await requests[4]).session.n], [0, 0]);
  });

  for (const [what, values, status] of [
    ["a lone surrogate in a name", { "half\ud83d": 1 }, 500],
    ["a lone surrogate in the user's id", { userId: "half\ud83d" }, 500],
    ["a value above a session's limit", { huge: "x".repeat(70_000) }, 413],
    ["a value above a list's limit", { huge: "x".repeat(200_000) }, 413],
  ]) {
    it(`with ${what} fails only its own request`, async (t) => {
      const [{ open }, tokens] = [await startRecorded(t), await visitors(3)];
      const requests = await Promise.all(tokens.map(open));
      const saves = requests.map((req, i) => save(req, i === 1 ? values : { saved: true }));
      assert.deepEqual(await statusesOf(saves), [200, status, 200]);
      if (status === 413) await assert.rejects(saves[1], /"express:huge" does not fit/);
      const after = await Promise.all(tokens.map(stored));
      assert.deepEqual(
        after.map(({ attributes }) => Object.keys(attributes).length),
        [2, 1, 2],
      );
    });
  }

  it("that spoils its whole list is found by sending each item alone", async (t) => {
    const [scene, tokens] = [await startRecorded(t), await visitors(3)];
    scene.spoil = ({ items }, reply) => {
      const bad = items.some(({ cookies }) => cookies[0] === tokens[1]);
      if (bad) Object.assign(reply, { status: 400, body: { code: "invalid_request" } });
    };
    assert.deepEqual(await statusesOf(tokens.map(scene.open)), [200, 500, 200]);
  });
});
