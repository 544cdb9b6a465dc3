import { subscribe } from "node:diagnostics_channel";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Server, Socket } from "node:net";
import { setImmediate as endOfTurn } from "node:timers/promises";
import type { Batcher } from "./batch";
import type { View, Watched } from "./browser";
import { LISTENING } from "./startup";

const POLL_MS = 2000;
/** socket.io gives a polling client up long before this. */
const FORGET_MS = 5 * 60_000;
/** A WebSocket's close frame with the code 1008, "policy violation". */
const CLOSE_FRAME = Buffer.from([0x88, 2, 0x03, 0xf0]);

/** One WebSocket, or one socket.io client with its polls and its upgrade. */
interface Connection {
  /** The session of the request that opened it, which the application may change later. */
  browser?: { view: View } | undefined;
  /** The id of the user's session, as that request knows it and as it is now. */
  ids?: { known: string; current: string };
  /** Each open socket, and whether it is a WebSocket. */
  sockets: Map<Socket, boolean>;
  expiresAt: number;
  ended?: boolean;
}

export const isUpgrade = (req: IncomingMessage & { upgrade?: boolean }): boolean =>
  req.upgrade === true && /websocket/i.test(String(req.headers.upgrade));

/** Closes this process's WebSockets and socket.io connections when their user's session ends. */
export class Sockets {
  /** The instances that have seen no request. They observe every server, because sockets can arrive before any page. */
  static readonly #unserved = new Set<Sockets>();
  static #hasListened = false;
  static {
    subscribe(LISTENING, (message) => {
      Sockets.#hasListened = true;
      for (const sockets of Sockets.#unserved) sockets.#observe((message as { server: Server }).server);
    });
  }

  /** By socket.io's id, or by the socket. */
  readonly #connections = new Map<unknown, Connection>();
  readonly #byRequest = new WeakMap<IncomingMessage, Connection>();
  /** Each server that is observed, and whether the middleware has served it. */
  readonly #servers = new WeakMap<Server, boolean>();
  #timer: NodeJS.Timeout | undefined;

  /** `read` gives the session of a request that has not passed the middleware, if it has a cookie. */
  constructor(
    private readonly watches: Batcher<Watched>,
    private readonly read: (req: IncomingMessage) => Promise<Connection["browser"]>,
  ) {
    if (Sockets.#hasListened) Sockets.#unserved.clear(); // Tests build one application after another.
    Sockets.#hasListened = false;
    Sockets.#unserved.add(this);
  }

  /** Takes note of the server of a request that has reached the middleware. */
  serve(req: IncomingMessage): void {
    const server = (req.socket as { server?: Server } | undefined)?.server;
    if (!server || this.#servers.get(server)) return;
    Sockets.#unserved.delete(this);
    this.#observe(server);
    this.#servers.set(server, true);
  }

  /** Takes note of a request whose session the middleware has read. */
  add(req: IncomingMessage, res: Partial<ServerResponse>, browser: Connection["browser"]): void {
    const connection = this.#openedBy(req, res);
    if (connection) followLogin(Object.assign(connection, { browser }));
  }

  /**
   * Watches a server's upgrades and socket.io requests, which applications often keep from the middleware. It wraps
   * `emit`, because a listener would change how Node treats upgrades.
   */
  #observe(server: Server): void {
    if (this.#servers.has(server)) return;
    this.#servers.set(server, false);
    const emit = server.emit.bind(server);
    server.emit = (event: string, ...args: unknown[]) => {
      const [req, res] = args as [IncomingMessage, ServerResponse];
      const refused = (event === "request" || event === "upgrade") && !this.#admit(server, req, res);
      return refused || emit(event, ...args);
    };
  }

  /** Returns false if the request belongs to a connection that has been closed. */
  #admit(server: Server, req: IncomingMessage, res: Partial<ServerResponse>): boolean {
    const known = this.#connections.get(engineQuery(req)?.sid);
    if (known?.ended) {
      req.socket.destroy();
      return false;
    }
    if (known) attach(known, req, res);
    const opened = this.#openedBy(req, res);
    if (opened) {
      endOfTurn()
        .then(() => this.read(req))
        .then((browser) => followLogin(Object.assign(opened, { browser: opened.browser ?? browser })))
        .catch(() => {
          // Without its session, the connection could never be closed by a logout.
          if (this.#servers.get(server) && !opened.browser) close(opened);
        });
    }
    return true;
  }

  /** Returns the connection that a request opens, if it is an upgrade or socket.io's handshake. */
  #openedBy(req: IncomingMessage, res: Partial<ServerResponse>): Connection | undefined {
    const query = engineQuery(req);
    if (this.#byRequest.has(req) || !(isUpgrade(req) || (query && !query.sid))) return this.#byRequest.get(req);
    const connection: Connection = { sockets: new Map(), expiresAt: 0 };
    this.#byRequest.set(req, connection);
    if (isUpgrade(req)) {
      attach(connection, req, res);
      this.#watch(req.socket, connection);
    } else if (res.end) {
      // socket.io keeps the session of this handshake. Later requests name only the id in its answer.
      const end = res.end.bind(res) as (...args: unknown[]) => ServerResponse;
      res.end = (...args: unknown[]) => {
        const sid = /sid\\?":\\?"([^"\\]+)/.exec(String(args[0]))?.[1];
        connection.expiresAt = Date.now() + FORGET_MS;
        if (sid && !this.#connections.has(sid)) this.#watch(sid, connection);
        return end(...args);
      };
    }
    return connection;
  }

  #watch(key: unknown, connection: Connection): void {
    this.#connections.set(key, connection);
    this.#timer ??= setTimeout(() => this.#poll(), POLL_MS).unref();
  }

  async #poll(): Promise<void> {
    const asked = new Map<string, Promise<Watched | undefined>>();
    const checks = Array.from(this.#connections, async ([key, connection]) => {
      if (connection.sockets.size === 0 && connection.expiresAt < Date.now()) return this.#connections.delete(key);
      const ids = followLogin(connection);
      if (!ids || connection.ended) return;
      const item = JSON.stringify({ sessionId: ids.current });
      // An outage does not show that a session has ended, so it closes nothing.
      const answer = asked.get(item) ?? this.watches.send(item).catch(() => undefined);
      asked.set(item, answer);
      const watched = await answer;
      ids.current = watched?.sessionId ?? ids.current;
      if (watched?.live === false && ids === followLogin(connection)) close(connection);
    });
    await Promise.all(checks);
    this.#timer = this.#connections.size > 0 ? this.#timer?.refresh() : undefined;
  }
}

function attach(connection: Connection, req: IncomingMessage, res: Partial<ServerResponse>): void {
  const { socket } = req;
  const upgrade = isUpgrade(req);
  if (connection.expiresAt) connection.expiresAt = Date.now() + FORGET_MS;
  if (socket.destroyed) return;
  connection.sockets.set(socket, upgrade);
  (upgrade ? socket : res).once?.("close", () => connection.sockets.delete(socket));
}

/** Returns the ids of the connection's latest login. A guest has none. */
function followLogin(connection: Connection): Connection["ids"] {
  const { state, session } = connection.browser?.view ?? {};
  if (state === "user" && session && session.id !== connection.ids?.known) {
    connection.ids = { known: session.id, current: session.id };
  }
  return connection.ids;
}

function close(connection: Connection): void {
  connection.ended = true;
  for (const [socket, isWebSocket] of connection.sockets) {
    if (isWebSocket && socket.writable) socket.write(CLOSE_FRAME);
    socket.destroy();
  }
}

/** Returns the query of a request to socket.io, read as that does: decoded, and the last id if there are several. */
function engineQuery({ url = "" }: IncomingMessage): { sid: string | undefined } | undefined {
  if (!url.includes("?")) return undefined;
  const query = new URLSearchParams(url.slice(url.indexOf("?")).split("#")[0]);
  return query.has("transport") ? { sid: query.getAll("sid").at(-1) } : undefined;
}
