import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { setImmediate as endOfTurn } from "node:timers/promises";
import type { Batcher } from "./batch";
import type { View, Watched } from "./browser";

const POLL_MS = 2000;
/** socket.io gives a polling client up long before this. */
const FORGET_MS = 5 * 60_000;
/** A WebSocket's close frame with the code 1008, "policy violation". */
const CLOSE_FRAME = Buffer.from([0x88, 2, 0x03, 0xf0]);

/** One WebSocket, or one socket.io client with its polls and its upgrade. */
interface Connection {
  /** The session of the request that opened it, which the application may change later. */
  browser: { view: View };
  /** The id of the user's session, as that request knows it and as it is now. */
  ids?: { known: string; current: string };
  /** Each open socket, and whether it is a WebSocket. */
  sockets: Map<Socket, boolean>;
  expiresAt: number;
  ended?: boolean;
}

type EngineRequest = IncomingMessage & { upgrade?: boolean; _query?: { EIO?: string; sid?: string } };

export const isUpgrade = (req: IncomingMessage): boolean =>
  (req as EngineRequest).upgrade === true && /websocket/i.test(String(req.headers.upgrade));

/** Closes this process's WebSockets and socket.io connections when their user's session ends. */
export class Sockets {
  /** By socket.io's id, or by the socket. */
  readonly #connections = new Map<unknown, Connection>();
  #timer: NodeJS.Timeout | undefined;

  readonly #servers = new WeakSet<object>();

  /** `read` gives the session of an upgrade that has not passed the middleware, if it has a cookie. */
  constructor(
    private readonly watches: Batcher<Watched>,
    private readonly read: (req: IncomingMessage) => Promise<Connection["browser"] | undefined>,
  ) {}

  /**
   * Watches the upgrades and socket.io requests of a request's server, which applications often keep from the
   * middleware. It wraps `emit`, because a listener would change how Node treats upgrades.
   */
  observe(req: IncomingMessage): void {
    const server = (req.socket as { server?: NodeJS.EventEmitter } | undefined)?.server;
    if (!server || this.#servers.has(server)) return;
    this.#servers.add(server);
    const emit = server.emit.bind(server);
    server.emit = (event, ...args) =>
      ((event === "request" || event === "upgrade") && !this.#admit(args[0], args[1])) || emit(event, ...args);
  }

  /** Returns false if the request belongs to a connection that has been closed. */
  #admit(req: IncomingMessage, res: Partial<ServerResponse>): boolean {
    const known = this.#connections.size > 0 ? this.#connections.get(engineIdOf(req)) : undefined;
    if (known?.ended) req.socket.destroy();
    else if (known) this.#attach(known, req, res);
    else if (isUpgrade(req)) {
      endOfTurn()
        .then(() => this.read(req))
        .then((browser) => browser && this.add(req, {}, browser))
        .catch(() => req.socket.destroy()); // Its session could never close it.
    }
    return !known?.ended;
  }

  /** Takes note of a request whose session has been read. */
  add(req: EngineRequest, res: Partial<ServerResponse>, browser: Connection["browser"]): void {
    if (isUpgrade(req)) {
      this.#attach(this.#open(req.socket, browser), req, res);
    } else if (req._query?.EIO && !req._query.sid && res.end) {
      // socket.io keeps the session of this handshake. Later requests name only the id in its answer.
      const end = res.end.bind(res) as (...args: unknown[]) => ServerResponse;
      res.end = (...args: unknown[]) => {
        const sid = /sid\\?":\\?"([^"\\]+)/.exec(String(args[0]))?.[1];
        if (sid) this.#open(sid, browser).expiresAt = Date.now() + FORGET_MS;
        return end(...args);
      };
    }
  }

  #open(key: unknown, browser: Connection["browser"]): Connection {
    const connection: Connection = { browser, sockets: new Map(), expiresAt: 0 };
    followLogin(connection);
    this.#connections.set(key, connection);
    this.#timer ??= setTimeout(() => this.#poll(), POLL_MS).unref();
    return connection;
  }

  #attach(connection: Connection, req: EngineRequest, res: Partial<ServerResponse>): void {
    const { socket } = req;
    const upgrade = isUpgrade(req);
    if (connection.expiresAt) connection.expiresAt = Date.now() + FORGET_MS;
    if (socket.destroyed) return;
    connection.sockets.set(socket, upgrade);
    (upgrade ? socket : res).once?.("close", () => connection.sockets.delete(socket));
  }

  async #poll(): Promise<void> {
    const asked = new Map<string, Promise<Watched | undefined>>();
    const checks = Array.from(this.#connections, async ([key, connection]) => {
      if (connection.sockets.size === 0 && connection.expiresAt < Date.now()) return this.#connections.delete(key);
      const ids = followLogin(connection);
      if (!ids || connection.ended) return;
      const item = JSON.stringify({ sessionId: ids.current });
      // An outage is no verdict, so it closes nothing.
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

/** Returns the ids of the connection's latest login. A guest has none. */
function followLogin(connection: Connection): Connection["ids"] {
  const { state, session } = connection.browser.view;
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

/** Reads the id as socket.io does: decoded, and the last one if there are several. */
function engineIdOf({ url = "" }: IncomingMessage): string | undefined {
  const query = url.includes("?") ? url.slice(url.indexOf("?")).split("#")[0] : "";
  return new URLSearchParams(query).getAll("sid").at(-1);
}
