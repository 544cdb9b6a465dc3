import { EventEmitter } from "node:events";
import type { Request } from "express";
import { type Snapshot, snapshotOf } from "./attributes";
import type { StoredSession } from "./browser";
import type { Context } from "./context";
import { messageOf, SojournError } from "./errors";
import { visitOf } from "./request";
import type { Done, SessionStore, Values } from "./session";
import { isToken } from "./signature";
import { reconcile, reconcileSession } from "./sweep";
import { blankRequest, Visit } from "./visit";

/** Returns the store. `target` is the one that the application passed. */
export function storeOf(context: Context, target: object = new EventEmitter()): SessionStore {
  const sessions = new SessionsById(context);
  /** Like connect-redis's methods, these take a callback or return a promise. */
  const method =
    (work: (id: string, values: Values) => Promise<unknown>) =>
    (...args: unknown[]): unknown => {
      const done = args.find((arg) => typeof arg === "function") as Done<unknown> | undefined;
      const result = work(String(args[0]), args[1] as Values);
      result.then(
        (value) => done && process.nextTick(done, null, value),
        (error: unknown) => (done ? process.nextTick(done, error) : context.log(messageOf(error))),
      );
      return done ? undefined : result;
    };
  const unsupported = method(async () => {
    throw new SojournError(500, "not_supported", "the store cannot list or clear all sessions; list or revoke by user");
  });
  const methods = {
    get: method((id) => sessions.get(id)),
    set: method((id, values) => sessions.set(id, values)),
    destroy: method((id) => sessions.destroy(id)),
    touch: method((id) => sessions.touch(id)),
    generate: (req: Request) => visitOf(req).regenerate(),
    regenerate: (req: Request, done: () => void) => visitOf(req).regenerate(done),
    ...Object.fromEntries(["all", "ids", "length", "clear"].map((name) => [name, unsupported])),
  };
  replaceMethods(methods, target, context.warn);
  return Object.create(target, Object.getOwnPropertyDescriptors(methods));
}

/**
 * Replaces the methods of the application's store, because libraries hold that object. If express-session uses the
 * store too, before or after this call, it keeps its own methods. express-session shows that by setting `generate`.
 */
function replaceMethods(methods: Pick<SessionStore, "generate">, target: object, warn: Context["warn"]): void {
  const inUse = "express-session uses the option store too, so libraries that hold it do not reach Sojourn's sessions";
  const own = Object.getOwnPropertyDescriptors(target);
  if (own.generate?.value) {
    warn(inUse);
    return;
  }
  const set = (generate: unknown): void => {
    for (const name of Object.keys(methods)) Reflect.deleteProperty(target, name);
    Object.assign(Object.defineProperties(target, own), { generate });
    warn(inUse);
  };
  Object.defineProperties(target, {
    ...Object.getOwnPropertyDescriptors(methods),
    generate: { configurable: true, get: () => methods.generate, set },
  });
}

class SessionsById {
  /** What `get` returned, so that `set` writes only what its caller changed. */
  readonly #handedOut = new WeakMap<object, Snapshot>();

  constructor(private readonly context: Context) {}

  async get(id: string): Promise<Values | null> {
    const [session] = await this.#find(id);
    if (!session) return null;
    const values = this.#valuesOf(session);
    this.#handedOut.set(values, snapshotOf(values));
    return values;
  }

  async set(id: string, values: Values): Promise<void> {
    const { namespace, user } = this.context;
    const [session] = await this.#find(id);
    if (!session) return;
    const stored = this.#valuesOf(session);
    const before = user.read(stored, session.userId);
    const after = user.read(values, session.userId);
    if (before && !after) return this.destroy(id);
    if (before !== after)
      throw new SojournError(500, "not_supported", "only a browser's own request can log a user in");
    const patch = namespace.changes(this.#handedOut.get(values) ?? snapshotOf(stored), snapshotOf(values));
    const changes = [
      ...patch.set.map(([name, json]) => [name, JSON.parse(json)]),
      ...patch.remove.map((name) => [name, null]),
    ];
    if (changes.length === 0) return;
    await this.#call("PATCH", session.id, JSON.stringify({ attributes: Object.fromEntries(changes) }));
    this.#handedOut.set(values, snapshotOf(values));
    await reconcileSession(this.context, session.id);
  }

  async destroy(id: string): Promise<void> {
    const { context } = this;
    const recordIds = [id];
    for (const session of await this.#find(id)) {
      await this.#call("DELETE", session.id);
      recordIds.push((await context.move?.ledger.recordOf(session.id)) ?? id);
    }
    for (const recordId of context.move ? new Set(recordIds) : []) {
      const browser = await reconcile(context, recordId);
      browser.ownsCookies = true;
      await browser.commit({ intent: "logout" });
    }
  }

  async touch(id: string): Promise<void> {
    const [session] = await this.#find(id);
    if (session) await this.context.protocol.watches.send(JSON.stringify({ sessionId: session.id, touch: true }));
  }

  /** Returns the sessions with that id, newest first. Two clicks on "Log in" leave two. */
  async #find(id: string): Promise<StoredSession[]> {
    const direct = await this.#readAsCookie(id);
    if (direct) return [direct];
    const found = await this.#findWithoutCookie(id);
    if (!this.context.move || found.length === 0) return found;
    await Promise.all(found.map((session) => reconcileSession(this.context, session.id)));
    return this.#findWithoutCookie(id); // express-session's changes have only now reached Sojourn.
  }

  async #findWithoutCookie(id: string): Promise<StoredSession[]> {
    const { client, namespace, signer } = this.context;
    const publicId = signer.publicIdOf(id);
    const direct = publicId && (await this.#call("GET", publicId));
    if (direct) return [direct];
    if (isToken(id)) return [];
    const path = `/v1/browser/labelled?${new URLSearchParams({ label: namespace.label(id) })}`;
    const { sessions } = await client.call<{ sessions: StoredSession[] }>({ method: "GET", path });
    return sessions.toSorted((a, b) => b.createdAt.localeCompare(a.createdAt));
  }

  /** Libraries pass a cookie's value too. During a move, this read also brings the old store's copy up to date. */
  async #readAsCookie(id: string): Promise<StoredSession | undefined> {
    const cookies = isToken(id) ? [id] : this.context.signer.cookiesOf(id);
    const { view } = (await Visit.withoutRequest(this.context, cookies)).browser;
    return view.state === "late" ? undefined : view.session;
  }

  /** Returns nothing if the session has ended. */
  #call(method: "GET" | "PATCH" | "DELETE", id: string, body?: string): Promise<StoredSession | undefined> {
    return this.context.client
      .call<StoredSession>({ method, path: `/v1/sessions/${id}`, body })
      .catch((error: SojournError) => (error.code === "session_not_found" ? undefined : Promise.reject(error)));
  }

  #valuesOf(session: StoredSession): Values {
    const visit = new Visit(this.context, blankRequest(), []);
    visit.populate({ state: session.userId ? "user" : "visitor", session });
    return JSON.parse(JSON.stringify(visit.req.session));
  }
}
