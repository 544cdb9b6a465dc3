import { randomBytes } from "node:crypto";
import type { Request } from "express";
import { type Namespace, type Patch, type Snapshot, snapshotOf } from "./attributes";
import { Browser, type Change, type Protocol } from "./browser";
import type { Client } from "./client";
import { type Cookie, type Cookies, differences } from "./cookie";
import { loginRequired, SojournError } from "./errors";
import type { SojournOptions } from "./options";
import { type Callback, Queue, type Step } from "./queue";
import { Session, type SessionOwner } from "./session";
import type { UserField } from "./user";

/** Sojourn cuts an idle timeout to the policy's, so the longest one stands for the policy's own. */
const LONGEST_TIMEOUT_SECONDS = 400 * 86_400;

/** What all requests of one middleware share. */
export interface Context {
  options: SojournOptions;
  client: Client;
  protocol: Protocol;
  cookies: Cookies;
  namespace: Namespace;
  user: UserField;
  log: (message: string) => void;
  warn: (warning: string) => void;
}

/** Shows Sojourn's view as one request's `req.session`, and turns what the application does to it into commits. */
export class Visit implements SessionOwner {
  readonly browser: Browser;
  readonly queue: Queue;
  /** The cookie as the options give it. */
  readonly configured: Cookie;
  /** The cookie of the latest `req.session`, which `destroy` removes. */
  cookie: Cookie;
  /** Whether it is too late to set a cookie. `res.headersSent` is true earlier, while the response is held. */
  headersLeft = false;
  /** A login or logout that the application has begun, and that the values in `req.session` may not reveal. */
  announced: "login" | "logout" | undefined;
  #login: "own" | "shared" | undefined;
  /** The user whom this request found or logged in. Putting that user back is no login, even if the session ended. */
  #knownUser: string | undefined;
  #saved: Snapshot = new Map();
  #savedMaxAge: number | null = null;
  #regenerated = false;
  #cookieOutdated = false;
  /** An id that the application read before there was a session. It is stored, so that it stays the same. */
  #earlyId: string | undefined;

  constructor(
    readonly context: Context,
    readonly req: Request,
  ) {
    this.browser = new Browser(context.protocol, context.cookies.values(req));
    this.queue = new Queue(() => this.show(), context.log);
    this.configured = context.cookies.configured(req);
    this.cookie = this.configured;
  }

  get id(): string {
    const { session } = this.browser.view;
    if (!this.#earlyId && session && !this.#regenerated) return session.id;
    this.#earlyId ??= randomBytes(24).toString("base64url");
    return this.#earlyId;
  }

  /** The logged-in user. One whom only another application knows is a guest here, and stays logged in there. */
  get userId(): string | undefined {
    const guest = !this.#login || (this.#login === "shared" && this.context.user.unknownToPassport(this.req));
    return guest ? undefined : this.#knownUser;
  }

  /** Reads the request's cookies and sets `req.session`. */
  open(done: Callback): void {
    if (this.browser.cookies.length === 0) {
      this.show();
      done();
    } else {
      const shown = this.browser.read().then((view) => this.show(view));
      shown.then(
        () => done(),
        (thrown: unknown) => done(this.queue.record(thrown, false)),
      );
    }
  }

  /** Sets `req.session` to what Sojourn holds. */
  show(view = this.browser.view): void {
    const { namespace, user } = this.context;
    this.browser.view = view;
    const session = this.#emptySession();
    for (const [name, value] of namespace.read(view.session?.attributes)) {
      if (name === "cookie") Object.assign(session.cookie, value);
      else if (name === "id") this.#earlyId = String(value);
      else if (!(name in session)) Reflect.set(session, name, value);
    }
    this.#login = user.show(session, view);
    if (this.#login) this.#knownUser = view.session?.userId;
    this.#regenerated = false;
    this.announced = undefined;
    this.#saved = this.#snapshot(session);
    this.#savedMaxAge = session.cookie.originalMaxAge;
  }

  // As in express-session, regenerate and destroy change `req.session` at once, because callers do not always wait.

  regenerate(callback?: Callback): void {
    this.#emptySession();
    this.#regenerated = true;
    this.queue.perform(async () => {}, callback);
  }

  destroy(callback?: Callback): void {
    Reflect.deleteProperty(this.req, "session");
    this.queue.perform(() => this.logout(), callback);
  }

  save(callback?: Callback): void {
    this.queue.perform(async () => this.plan(false)?.(), callback);
  }

  reload(callback?: Callback): void {
    this.queue.perform(async () => {
      const { session } = this.browser.view;
      const view = session && (await this.browser.read());
      const live = view && view.state !== "late" && view.session?.id === session.id;
      if (!live) throw loginRequired("failed to load session");
      this.show(view);
    }, callback);
  }

  /** Returns whether a session ended. */
  async logout(): Promise<boolean> {
    const { browser } = this;
    const needed = Boolean(browser.view.visit) && browser.lastIntent !== "logout";
    const ended = needed && (await browser.commit({ intent: "logout" }));
    if (ended) this.#knownUser = undefined;
    this.#login = this.#earlyId = this.announced = undefined;
    this.#saved = new Map();
    return ended;
  }

  /** Returns the commit that `req.session` calls for, if any. `final` says that the response is waiting for it. */
  plan(final: boolean, authMethods?: string[]): Step | undefined {
    const { options, namespace, user } = this.context;
    const { session } = this.req;
    if (!session) return options.unset === "destroy" ? () => this.logout() : undefined;
    const maxAge = (session.cookie ?? this.configured).originalMaxAge;
    if (maxAge !== null && maxAge <= 0) return () => this.logout();
    const userId = user.read(session);
    if (!userId && (this.userId || this.announced === "logout")) {
      // What is left goes into a visitor's session only with the response, because Passport empties it next.
      return () => this.logout().then(() => final && !this.headersLeft && this.plan(final)?.());
    }

    const stored = this.browser.view.session;
    const logsIn = userId && (this.announced === "login" || userId !== this.#knownUser);
    const renews = authMethods || (stored && this.#regenerated);
    const intent = logsIn ? "login" : renews ? "renew" : "save";
    if (intent !== "save" && stored && !this.#regenerated) this.#earlyId = undefined;
    const now = this.#snapshot(session);
    const patch = logsIn ? namespace.replacement(stored?.attributes, now) : namespace.changes(this.#saved, now);
    const changed = patch.set.length + patch.remove.length > 0 && (stored !== undefined || hasValues(now));

    // The cookie is sent again only by the response's own commit. An earlier save may be long past by then, and
    // its cookie must not overwrite that of a login since.
    const restarts = maxAge !== null && !options.rolling;
    this.#cookieOutdated ||= changed && (restarts || now.get("cookie") !== this.#saved.get("cookie"));
    const maySend = final && !this.headersLeft && stored && this.browser.cookie.action === "keep";
    const resendCookie = (intent === "save" && maySend && this.#cookieOutdated) || undefined;
    if (intent === "save" && !changed && !resendCookie) return undefined;
    const change: Change = { intent, userId: logsIn ? userId : undefined, authMethods, resendCookie };
    return () => this.#commit(change, patch, now, maxAge);
  }

  async #commit(change: Change, patch: Patch, now: Snapshot, maxAge: number | null): Promise<void> {
    const { browser } = this;
    const isNew = change.intent === "login" || !browser.view.session;
    const tooLate = "a new session needs a cookie, but the headers have been sent";
    if (this.headersLeft && change.intent !== "save") throw new SojournError(500, "headers_sent", tooLate);
    const seconds = maxAge === null ? undefined : Math.min(Math.ceil(maxAge / 1000), LONGEST_TIMEOUT_SECONDS);
    if (isNew) Object.assign(change, this.#origin(), { idleTimeoutSeconds: seconds });
    else if (maxAge !== this.#savedMaxAge) change.idleTimeoutSeconds = seconds ?? LONGEST_TIMEOUT_SECONDS;
    this.#regenerated = false;

    const saved = await browser.commit(change, patch);
    if (saved && isNew && this.headersLeft) throw new SojournError(500, "headers_sent", tooLate);
    this.#saved = now;
    this.#savedMaxAge = maxAge;
    if (change.userId) [this.#login, this.#knownUser, this.announced] = ["own", change.userId, undefined];
    const { policy, idleTimeoutSeconds: limit } = browser.view.session ?? {};
    if (saved && limit && seconds && change.idleTimeoutSeconds && seconds > limit) {
      this.context.warn(`cookie.maxAge is longer than the policy ${policy} allows; the idle timeout is ${limit} s`);
    }
  }

  /** Returns what a new session records of its request. */
  #origin(): Pick<Change, "policy" | "client"> {
    const { req } = this;
    const { policy } = this.context.options;
    const ip = (req.ip ?? req.socket?.remoteAddress)?.replace(/^::ffff:(?=.*\.)/, "").slice(0, 255);
    const agent = req.headers["user-agent"]?.slice(0, 8192);
    const client = { ip, userAgent: agent && Buffer.from(agent, "latin1").toString() };
    return { policy: (typeof policy === "function" ? policy(req) : policy) || undefined, client };
  }

  #emptySession(): Session {
    this.#earlyId = undefined;
    this.cookie = this.configured.copy();
    this.req.session = new Session(this, this.cookie);
    return this.req.session;
  }

  #snapshot(session: Session): Snapshot {
    const snapshot = snapshotOf(session);
    const cookie = differences(session.cookie ?? this.configured, this.configured);
    if (cookie) snapshot.set("cookie", JSON.stringify(cookie));
    if (this.#earlyId) snapshot.set("id", JSON.stringify(this.#earlyId));
    return snapshot;
  }
}

function hasValues(snapshot: Snapshot): boolean {
  return snapshot.size > Number(snapshot.has("cookie")) + Number(snapshot.has("id"));
}
