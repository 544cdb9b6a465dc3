import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import type { Request } from "express";
import { COOKIE_EXPIRES, OWN_NAMES, type Patch, type Snapshot, snapshotOf } from "./attributes";
import { Browser, type Change } from "./browser";
import type { Context } from "./context";
import { type Cookie, differences } from "./cookie";
import { asSojournError, loginRequired, SojournError } from "./errors";
import { type LoginDescription, proofOf } from "./login";
import { MovingBrowser } from "./moving";
import type { MoveFrom } from "./options";
import { type Callback, Queue, type Step } from "./queue";
import { Session, type SessionOwner } from "./session";
import { isUpgrade } from "./sockets";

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
  /** Whether the response is a socket's stand-in, whose headers reach nobody. */
  cookieIsLost = false;
  /** A login or logout that the application has begun, and that the values in `req.session` may not reveal. */
  announced: "login" | "logout" | undefined;
  /** What the application has said of its next login. */
  description: LoginDescription = {};
  /** False for work that no request asked for. */
  readonly hasBrowser: boolean;
  readonly #passive: boolean;
  #login: "own" | "shared" | undefined;
  /** The user whom this request found or logged in. Putting that user back is no login, even if the session ended. */
  #knownUser: string | undefined;
  #saved: Snapshot = new Map();
  #savedMaxAge: number | null = null;
  #regenerated = false;
  #cookieOutdated = false;
  /** A `req.sessionID` that is not the session's public id, because it is older. It is stored, so that it stays. */
  #earlyId: string | undefined;

  /** `cookies` is given for work that no request asked for. */
  constructor(
    readonly context: Context,
    readonly req: Request,
    cookies?: string[],
  ) {
    const values = (cookies ?? context.cookies.values(req)).flatMap((cookie) => context.signer.variants(cookie));
    this.hasBrowser = !cookies;
    this.browser = context.move ? new MovingBrowser(this, context.move, values) : new Browser(context.protocol, values);
    this.queue = new Queue(() => this.show(), context.log);
    this.configured = context.cookies.configured(cookies ? undefined : req);
    this.cookie = this.configured;
    this.#passive = !this.hasBrowser || Boolean(context.options.passive?.(req));
  }

  /** Reads cookies outside a request. It is no activity, and starts no session. */
  static async withoutRequest(context: Context, cookies: string[]): Promise<Visit> {
    const visit = new Visit(context, blankRequest(), cookies);
    await promisify(visit.open).call(visit);
    return visit;
  }

  get id(): string {
    if (!this.#earlyId && this.storedId && !this.#regenerated) return this.storedId;
    this.#earlyId ??= randomId();
    return this.#earlyId;
  }

  /** The id by which the store finds the present session directly. */
  get storedId(): string | undefined {
    const { session } = this.browser.view;
    return session && this.context.signer.sessionIdOf(session.id);
  }

  /** The logged-in user. One whom only another application knows is a guest here, and stays logged in there. */
  get userId(): string | undefined {
    const guest = !this.#login || (this.#login === "shared" && this.context.user.unknownToPassport(this.req));
    return guest ? undefined : this.#knownUser;
  }

  /** Reads the request's cookies and sets `req.session`. */
  open(done: Callback): void {
    if (this.browser.cookies.length === 0 && !this.context.options.saveUninitialized) {
      this.show();
      done();
    } else {
      this.#load().then(
        () => done(),
        (thrown: unknown) => done(this.queue.record(thrown, false)),
      );
    }
  }

  async #load(): Promise<void> {
    const { browser } = this;
    this.show(browser.cookies.length > 0 ? await browser.read(this.#readSlides()) : undefined);
    if (browser instanceof MovingBrowser) await this.#takeOldChanges(browser);
    // An empty session is made now, so that its id is the public one, and a WebSocket's handshake can set its cookie.
    if (browser.view.state === "none" && this.hasBrowser && this.context.options.saveUninitialized) {
      await this.plan(true)?.();
    }
  }

  #setsCookie(): boolean {
    return this.hasBrowser && !this.cookieIsLost && !isUpgrade(this.req);
  }

  /** Whether the cookie opens a record of the old store's that could not be moved, so that a new one would lose it. */
  #cookieHasRecord(): boolean {
    return this.browser instanceof MovingBrowser && (this.browser.failed || this.browser.waits);
  }

  #readSlides(): boolean {
    const { moveFrom, store } = this.context.options;
    return !this.#passive && !((moveFrom ?? store) as MoveFrom | undefined)?.disableTouch;
  }

  /** Commits what express-session has done to the session, as if this request had done it. */
  async #takeOldChanges(browser: MovingBrowser): Promise<void> {
    const changes = browser.oldChanges();
    if (!changes) return;
    const { user } = this.context;
    const { session } = this.req;
    for (const [name, json] of changes.values) {
      if (json === undefined) Reflect.deleteProperty(session, name);
      else if (Object.hasOwn(session, name) || !(name in session)) Reflect.set(session, name, JSON.parse(json));
    }
    if (changes.maxAge !== undefined) session.cookie.maxAge = changes.maxAge;
    this.#earlyId ??= changes.id;
    try {
      const keepsSession = browser.view.session && user.read(session, this.#knownUser) === this.#knownUser;
      if (keepsSession || this.#setsCookie()) {
        this.description = { rememberedAt: changes.after };
        await this.plan(this.#setsCookie())?.();
      } else {
        if (this.#knownUser) await browser.release();
        browser.waits = browser.oldChanges() !== undefined;
      }
    } catch (thrown) {
      const error = asSojournError(thrown);
      if (error.status === 503) throw error;
      if (error.code === "user_locked" || error.code === "session_not_found") await this.logout();
      else {
        browser.fail(error.detail);
        if (this.#knownUser && changes.values.has(user.topName ?? "")) await browser.release();
      }
    }
    this.#knownUser = undefined;
    this.description = {};
    this.show();
  }

  /** Sets `req.session` to what Sojourn holds. */
  show(view = this.browser.view): void {
    const { cookies, namespace, user } = this.context;
    this.browser.view = view;
    const session = this.#emptySession();
    const values = namespace.read(view.session?.attributes);
    for (const [name, value] of values) {
      if (name === "cookie") cookies.restore(session.cookie, value);
      else if (name === "id") this.#earlyId = typeof value === "string" ? value : undefined;
      else if (!(name in session) && name !== COOKIE_EXPIRES) Reflect.set(session, name, value);
    }
    if (view.session) {
      const dropped = values.get(COOKIE_EXPIRES);
      const kept = typeof dropped === "number" && dropped > Date.now() ? dropped : Infinity;
      session.cookie.endAt(Math.min(Date.parse(view.session.expiresAt), kept));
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
      const view = session && (await this.browser.read(this.#readSlides()));
      const live = view && view.state !== "late" && view.session?.id === session.id;
      if (!live) throw loginRequired("failed to load session");
      this.show(view);
    }, callback);
  }

  /** Returns whether a session ended. */
  async logout(): Promise<boolean> {
    const { browser } = this;
    const needed = Boolean(browser.view.visit) && browser.lastIntent !== "logout";
    // As in express-session, removing the user keeps `req.sessionID`.
    const keptId = this.req.session && (this.#earlyId ?? (this.#regenerated ? undefined : this.storedId));
    const ended = needed && (await browser.commit({ intent: "logout" }));
    if (ended) this.#knownUser = undefined;
    this.#earlyId = keptId || undefined;
    this.#login = this.announced = undefined;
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
    const userId = user.read(session, this.#knownUser);
    if (!userId && (this.userId || this.announced === "logout")) {
      // What is left goes into a visitor's session only with the response, because Passport empties it next.
      return () => this.logout().then(() => final && !this.headersLeft && this.plan(final)?.());
    }

    const stored = this.browser.view.session;
    const logsIn = userId && (this.announced === "login" || userId !== this.#knownUser);
    const renews = authMethods || (stored && this.#regenerated);
    const intent = logsIn ? this.#loginIntent(userId) : renews ? "renew" : "save";
    // Only regenerate() changes `req.sessionID`. A CSRF token, or an identity provider, may hold the present one.
    if (intent !== "save" && stored && !this.#regenerated) this.#earlyId ??= this.storedId;
    const now = this.#snapshot(session);
    const patch = logsIn ? namespace.replacement(stored?.attributes, now) : namespace.changes(this.#saved, now);
    const mayCreate = final && !this.headersLeft && this.hasBrowser;
    const wantsEmpty = (options.saveUninitialized && !this.#cookieHasRecord()) || (this.#regenerated && now.has("id"));
    const startsEmpty = !stored && mayCreate && wantsEmpty;
    const changed = patch.set.length + patch.remove.length > 0 && (stored !== undefined || hasValues(now));

    // The cookie is sent again only by the response's own commit. An earlier save may be long past by then, and
    // its cookie must not overwrite that of a login since.
    const restarts = maxAge !== null && !options.rolling && !this.#passive;
    const outdates = restarts || now.get("cookie") !== this.#saved.get("cookie");
    this.#cookieOutdated ||= intent === "save" && changed && outdates;
    // express-session sends a rolling cookie with each answer, so the one that it has sent is about to expire.
    const isShort =
      options.rolling && (options.moveFrom || namespace.attribute(COOKIE_EXPIRES) in (stored?.attributes ?? {}));
    if (isShort && maxAge !== null && !this.#passive && this.#setsCookie()) this.#cookieOutdated = true;
    const maySend = mayCreate && stored && this.browser.cookie.action === "keep";
    const resendCookie = (intent === "save" && (startsEmpty || (maySend && this.#cookieOutdated))) || undefined;
    if (intent === "save" && !changed && !resendCookie) return undefined;
    const change: Change = { intent, authMethods, resendCookie, touch: !this.#passive && undefined };
    if (logsIn) Object.assign(change, this.#proof(userId, authMethods));
    // A renewal without a label would keep the old one, by which the id from before regenerate() finds the session.
    const labelled = this.#earlyId ?? (intent === "renew" && randomId());
    if (userId && intent !== "save" && labelled) change.label = namespace.label(labelled);
    return () => this.#commit(change, patch, now, maxAge);
  }

  /** To Sojourn an impersonation is a renewal as another user, and so is the way back. */
  #loginIntent(userId: string): "login" | "renew" {
    const returns = this.announced !== "login" && userId === this.browser.view.session?.impersonator;
    return this.description.impersonation || returns ? "renew" : "login";
  }

  #proof(userId: string, authMethods: string[] | undefined): Partial<Change> {
    const proof = proofOf(this.description);
    proof.upstream ??= this.context.user.upstream(this.req.session);
    if (authMethods) proof.authMethods = [...(proof.authMethods ?? []), ...authMethods];
    return { ...proof, userId };
  }

  async #commit(change: Change, patch: Patch, now: Snapshot, maxAge: number | null): Promise<void> {
    const { browser, req } = this;
    const { lifetimes, namespace, options, user, warn } = this.context;
    const stored = browser.view.session;
    const isNew = change.userId !== undefined || !stored;
    const tooLate = "a new session needs a cookie, but the headers have been sent";
    const losesCookie = this.headersLeft || (this.cookieIsLost && browser.cookies.length > 0);
    if (losesCookie && change.intent !== "save") throw new SojournError(500, "headers_sent", tooLate);
    const seconds = lifetimes.seconds(maxAge, req.session);
    if (isNew) Object.assign(change, this.origin(), { idleTimeoutSeconds: seconds });
    else if (maxAge !== this.#savedMaxAge) {
      change.idleTimeoutSeconds = seconds ?? (await lifetimes.granted(stored.policy)).idleTimeoutSeconds;
    }
    const sendsCookie = isNew || change.intent === "renew" || change.resendCookie || browser.cookie.action === "set";
    if (sendsCookie && maxAge !== null) {
      const name = namespace.attribute(COOKIE_EXPIRES);
      patch.remove = patch.remove.filter((removed) => removed !== name);
      if (!options.rolling) patch.set.push([name, `${Date.now() + maxAge}`]);
      else if (options.moveFrom) patch.set.push([name, "0"]);
      else if (stored?.attributes && name in stored.attributes) patch.remove.push(name);
    }
    this.#regenerated = false;
    if (change.userId) this.description = {};

    const saved = await browser.commit(change, patch).catch((error: SojournError) => {
      // Sojourn makes room for a login by leaving behind values that carry over, but never one that the login sets.
      const carries = change.userId && stored && (stored.userId ?? change.userId) === change.userId;
      if (error.code !== "too_large" || !carries) throw error;
      return browser.commit(change, namespace.without(patch, stored.attributes, user.topName));
    });
    if (saved && isNew && this.headersLeft) throw new SojournError(500, "headers_sent", tooLate);
    this.#saved = now;
    this.#savedMaxAge = maxAge;
    if (change.userId) [this.#login, this.#knownUser, this.announced] = ["own", change.userId, undefined];
    const { session, omitted = [] } = browser.view;
    for (const name of omitted) warn(`a login left ${JSON.stringify(name)} behind, because the session was full`);
    if (saved && session && sendsCookie) this.cookie.endAt(Date.parse(session.expiresAt));
    if (saved && session && seconds && change.idleTimeoutSeconds && seconds > session.idleTimeoutSeconds) {
      const { policy, idleTimeoutSeconds: limit } = session;
      warn(`the policy ${policy} cuts the application's lifetime to ${limit} s; raise its longestTimeoutSeconds`);
    }
  }

  /** Returns what a new session records of its request. */
  origin(): Pick<Change, "policy" | "client"> {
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

function randomId(): string {
  return randomBytes(24).toString("base64url");
}

function hasValues(snapshot: Snapshot): boolean {
  return [...snapshot.keys()].some((name) => !OWN_NAMES.includes(name));
}

/** What the options' functions get in place of a request. */
export function blankRequest(): Request {
  return { headers: {}, url: "/", path: "/", get: () => undefined } as unknown as Request;
}
