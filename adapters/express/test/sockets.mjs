import assert from "node:assert/strict";
import { once } from "node:events";
import { ServerResponse } from "node:http";
import { describe, it } from "node:test";
import { Server } from "socket.io";
import { io as connect } from "socket.io-client";
import { recordSecondFactor } from "sojourn-express";
import { WebSocket, WebSocketServer } from "ws";
import { api, call, changeId, newUser, start, until } from "./scene.mjs";

const cookieOf = ({ token }) => ({ Cookie: `connect.sid=${token}` });

async function openWebSocket(t, replica, headers) {
  const socket = new WebSocket(replica.server.url.replace("http", "ws"), { headers });
  t.after(() => socket.terminate());
  const closed = once(socket, "close");
  await once(socket, "open");
  return Object.assign(socket, { closed });
}

async function openSocketIo(t, replica, options) {
  const client = connect(replica.server.url, { reconnection: false, forceNew: true, ...options });
  t.after(() => client.close());
  const [greeting] = await once(client, "hello");
  return Object.assign(client, { greeting });
}

function serveSocketIo(t, replica, attach) {
  const io = new Server(replica.server);
  t.after(() => io.engine.close());
  attach(io, replica.sessions);
  io.on("connection", (socket) => {
    socket.on("reload", (answer) => socket.request.session.reload((error) => answer(error?.message ?? "ok")));
    socket.emit("hello", socket.request.session.passport?.user ?? null);
  });
  return io;
}

const inEngine = (io, sessions) => io.engine.use(sessions);
const inHandshake = (io, sessions) =>
  io.engine.use((req, res, next) => (req._query.sid ? next() : sessions(req, res, next)));
const inNamespace = (io, sessions) => io.use((socket, next) => sessions(socket.request, {}, next));

describe("a socket on another replica", { concurrency: true, timeout: 120_000 }, () => {
  for (const seen of [true, false]) {
    it(`of ws closes with its session${seen ? "" : ", though its upgrade passed no middleware"}`, async (t) => {
      const [browser, renewed, guest, replica] = await Promise.all([start(t), start(t), start(t), start(t)]);
      new WebSocketServer({ server: replica.server }).on("connection", (socket, req) => {
        socket.on("message", (text) => socket.send(text));
        if (seen) replica.sessions(req, {}, () => {});
      });
      await Promise.all([browser.login(newUser()), renewed.login(newUser()), guest.store({ a: 1 })]);
      const sockets = await Promise.all([browser, renewed, guest].map((b) => openWebSocket(t, replica, cookieOf(b))));
      await replica.visit(() => 1, cookieOf(renewed)); // By its answer, the upgrades' sessions have been read too.
      await renewed.visit(changeId);
      await guest.visit((req) => call(req.session, "destroy"));
      await browser.visit((req) => call(req, "logout"));
      assert.equal((await sockets[0].closed)[0], 1008);
      for (const socket of sockets.slice(1)) {
        socket.send("still here");
        await once(socket, "message");
      }
      await renewed.visit((req) => call(req, "logout"));
      await sockets[1].closed;
    });
  }

  for (const [how, attach, transports] of [
    ["after an upgrade", inEngine, ["polling", "websocket"]],
    ["on a WebSocket", inEngine, ["websocket"]],
    ["while it polls", inEngine, ["polling"]],
    ["when only its handshake passes the middleware", inHandshake, ["polling"]],
    ["with the middleware in io.use", inNamespace, ["polling", "websocket"]],
    ["while it polls, with the middleware in io.use", inNamespace, ["polling"]],
  ]) {
    it(`of socket.io closes at a revocation, ${how}`, async (t) => {
      const [browser, replica, user] = [await start(t), await start(t), newUser()];
      const io = serveSocketIo(t, replica, attach);
      await browser.login(user);
      const client = await openSocketIo(t, replica, { transports, extraHeaders: cookieOf(browser) });
      assert.equal(client.greeting, user);
      await until(() => client.io.engine.transport.name === transports.at(-1));
      assert.equal(await client.emitWithAck("reload"), "ok");
      await api("DELETE", `/v1/users/${user}/sessions`);
      await until(() => client.disconnected && io.engine.clientsCount === 0);
    });
  }

  for (const transport of ["polling", "websocket"]) {
    it(`of a guest has a session with saveUninitialized, over ${transport}`, async (t) => {
      const replica = await start(t, { saveUninitialized: true });
      serveSocketIo(t, replica, inEngine);
      const client = await openSocketIo(t, replica, { transports: [transport], withCredentials: true });
      assert.equal(await client.emitWithAck("reload"), "ok");
    });
  }
});

describe("a message that needs a new cookie", { concurrency: true }, () => {
  const save = (req) => call(req.session, "save");
  for (const [what, userId, change] of [
    ["a login", undefined, (req) => Object.assign(req.session, { userId: newUser() }) && save(req)],
    ["a change of id", newUser(), (req) => changeId(req).then(() => save(req))],
    ["a second factor", newUser(), (req) => recordSecondFactor(req, "otp")],
  ]) {
    for (const [standIn, responseTo] of Object.entries({
      "{}": () => ({}),
      "a ServerResponse": (req) => new ServerResponse(req),
    })) {
      it(`fails at ${what} and keeps the session, with ${standIn} for a response`, async (t) => {
        const browser = await start(t, { userPath: "userId" });
        await browser.store({ userId, cart: 1 });
        const connected = once(new WebSocketServer({ server: browser.server }), "connection");
        await openWebSocket(t, browser, cookieOf(browser));
        const [, req] = await connected;
        await call(browser, "sessions", req, responseTo(req));
        await assert.rejects(change(req), { code: "headers_sent" });
        req.session.cart++;
        await save(req);
        assert.deepEqual(await browser.values(), { ...(userId && { userId }), cart: 2 });
      });
    }
  }
});
