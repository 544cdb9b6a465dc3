import { randomBytes } from "node:crypto";
import { promisify } from "node:util";
import type { Request } from "express";
import { COOKIE_EXPIRES, OWN_NAMES, type Patch, type Snapshot, snapshotOf } from "./attributes";
import { BrowserSession, type Change } from "./browser";
import type { Context } from "./context";
import { type Cookie, differences } from "./cookie";
import { asSojournError, loginRequired, SojournError } from "./errors";
import { type LoginDescription, UNKNOWN_TIME } from "./login";
import { MovingSession } from "./moving";
import type { MoveFrom } from "./options";
import { type Callback, Queue, type Step } from "./queue";
import { Session, type SessionOwner } from "./session";
import { isUpgrade } from "./sockets";

/** One request's session: loads it into `req.session`, and turns the application's changes into commits. */
export class Visit implements SessionOwner {
  readonly browser: BrowserSession;
  readonly queue: Queue;
  /** The cookie as the options give it. */
  readonly configured: Cookie;
  /** The cookie of the latest `req.session`, which `destroy` removes. */
  cookie: Cookie;
  /** Whether it is too late to set a cookie. `res.headersSent` is true earlier, while the response is held. */
  headersWritten = false;
  /** Whether the response is a stub for a WebSocket, whose headers reach no browser. */
  cookieIsLost = false;
  /** A login or logout that the application has begun, and that the values in `req.session` may not reveal. */
  pendingIntent: "login" | "logout" | undefined;
  /** What the application has said of its next login. */
  description: LoginDescription = {};
  /** False for work outside a request, such as a sweep or a call to the store. */
  readonly hasBrowser: boolean;
  readonly #passive: boolean;
  #login: "own" | "shared" | undefined;
  /** The user whom this request found or logged in. Putting that user back is no login, even if the session ended. */
  #knownUser: string | undefined;
  #saved: Snapshot = new Map();
  #savedMaxAge: number | null = null;
  #regenerated = false;
  #cookieOutdated = false;
  /** A `req.sessionID` that was handed out before the session got its public id. It is stored with the session. */
  #pinnedId: string | undefined;

  /** `cookies` is given only for work outside a request. */
  constructor(
    readonly context: Context,
    readonly req: Request,
    cookies?: string[],
  ) {
    const values = (cookies ?? context.cookies.values(req)).flatMap((cookie) => context.signer.variants(cookie));
    this.hasBrowser = !cookies;
    this.browser = context.move
      ? new MovingSession(this, context.move, values)
      : new BrowserSession(context.protocol, values);
    this.queue = new Queue(() => this.populate(), context.log);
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
    if (!this.#pinnedId && this.storedId && !this.#regenerated) return this.storedId;
    this.#pinnedId ??= randomId();
    return this.#pinnedId;
  }

  /** The id by which the store finds the present session directly. */
  get storedId(): string | undefined {
    const { session } = this.browser.view;
    return session && this.context.signer.sessionIdOf(session.id);
  }

  /** The logged-in user. A user whom only another application knows is a guest here, and stays logged in there. */
  get userId(): string | undefined {
    const guest = !this.#login || (this.#login === "shared" && this.context.user.unknownToPassport(this.req));
    return guest ? undefined : this.#knownUser;
  }

  /** Reads the request's cookies and sets `req.session`. */
  open(done: Callback): void {
    if (this.browser.cookies.length === 0 && !this.context.options.saveUninitialized) {
      this.populate();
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
    this.populate(browser.cookies.length > 0 ? await browser.read(this.#readSlides()) : undefined);
    if (browser instanceof MovingSession) await this.#takeOldChanges(browser);
    // An empty session is made now, so that its id is the public one, and a WebSocket's handshake can set its cookie.
    if (browser.view.state === "none" && this.hasBrowser && this.context.options.saveUninitialized) {
      await this.plan(true)?.();
    }
  }

  #setsCookie(): boolean {
    return this.hasBrowser && !this.cookieIsLost && !isUpgrade(this.req);
  }

  /** Whether the cookie opens a record of the old store that has not been moved. A new cookie would lose it. */
  #cookieHasRecord(): boolean {
    return this.browser instanceof MovingSession && (this.browser.failed || this.browser.needsRequest);
  }

  #readSlides(): boolean {
    const { moveFrom, store } = this.context.options;
    return !this.#passive && !((moveFrom ?? store) as MoveFrom | undefined)?.disableTouch;
  }

  /** Commits what express-session has done to the session, as if this request had done it. */
  async #takeOldChanges(browser: MovingSession): Promise<void> {
    const changes = browser.oldChanges();
    if (!changes) return;
    const { user } = this.context;
    const { session } = this.req;
    for (const [name, json] of changes.values) {
      if (json === undefined) Reflect.deleteProperty(session, name);
      else if (Object.hasOwn(session, name) || !(name in session)) Reflect.set(session, name, JSON.parse(json));
    }
    if (changes.maxAge !== undefined) session.cookie.maxAge = changes.maxAge;
    this.#pinnedId ??= changes.id;
    try {
      const keepsSession = browser.view.session && user.read(session, this.#knownUser) === this.#knownUser;
      if (keepsSession || this.#setsCookie()) {
        this.description = { rememberedAt: changes.after };
        await this.plan(this.#setsCookie())?.();
      } else {
        if (this.#knownUser) await browser.release();
        browser.needsRequest = browser.oldChanges() !== undefined;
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
    this.populate();
  }

  /** Sets `req.session` to what Sojourn holds. */
  populate(view = this.browser.view): void {
    const { cookies, namespace, user } = this.context;
    this.browser.view = view;
    const session = this.#emptySession();
    const values = namespace.read(view.session?.attributes);
    for (const [name, value] of values) {
      if (name === "cookie") cookies.restore(session.cookie, value);
      else if (name === "id") this.#pinnedId = typeof value === "string" ? value : undefined;
      else if (!(name in session) && name !== COOKIE_EXPIRES) Reflect.set(session, name, value);
    }
    if (view.session) {
      const stored = values.get(COOKIE_EXPIRES);
      const cookieExpiry = typeof stored === "number" && stored > Date.now() ? stored : Infinity;
      session.cookie.endAt(Math.min(Date.parse(view.session.expiresAt), cookieExpiry));
    }
    this.#login = user.verify(session, view);
    if (this.#login) this.#knownUser = view.session?.userId;
    this.#regenerated = false;
    this.pendingIntent = undefined;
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
      this.populate(view);
    }, callback);
  }

  /** Returns whether a session ended. */
  async logout(): Promise<boolean> {
    const { browser } = this;
    const needed = Boolean(browser.view.visit) && browser.lastIntent !== "logout";
    // As in express-session, removing the user keeps `req.sessionID`.
    const keptId = this.req.session && (this.#pinnedId ?? (this.#regenerated ? undefined : this.storedId));
    const ended = needed && (await browser.commit({ intent: "logout" }));
    if (ended) this.#knownUser = undefined;
    this.#pinnedId = keptId || undefined;
    this.#login = undefined;
    this.pendingIntent = undefined;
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
    if (!userId && (this.userId || this.pendingIntent === "logout")) {
      // What is left goes into a visitor's session only with the response, because Passport empties it next.
      return () => this.logout().then(() => final && !this.headersWritten && this.plan(final)?.());
    }

    const stored = this.browser.view.session;
    const logsIn = userId && (this.pendingIntent === "login" || userId !== this.#knownUser);
    const renews = authMethods || (stored && this.#regenerated);
    const intent = logsIn ? this.#loginIntent(userId) : renews ? "renew" : "save";
    // Only regenerate() changes `req.sessionID`. A CSRF token, or an identity provider, may hold the present one.
    if (intent !== "save" && stored && !this.#regenerated) this.#pinnedId ??= this.storedId;
    const now = this.#snapshot(session);
    const patch = logsIn ? namespace.replacement(stored?.attributes, now) : namespace.changes(this.#saved, now);
    const change: Change = { intent, authMethods, touch: this.#passive ? false : undefined };
    if (intent === "save") {
      const changed = patch.set.length + patch.remove.length > 0 && (stored !== undefined || hasValues(now));
      this.#cookieOutdated ||= this.#outdatesCookie(changed, now, maxAge);
      // Only the response's own commit sends the cookie again. The cookie of an earlier save could overwrite
      // the cookie of a login that has happened since.
      if (final && this.#needsCookie(now)) change.resendCookie = true;
      else if (!changed) return undefined;
    } else if (userId) {
      // A renewal without a label would keep the old label, so the id from before regenerate() would still work.
      const labelled = this.#pinnedId ?? (intent === "renew" && randomId());
      if (labelled) change.label = namespace.label(labelled);
      if (logsIn) Object.assign(change, this.#proof(userId, authMethods));
    }
    return () => this.#commit(change, patch, now, maxAge);
  }

  /** Whether a save leaves the browser with a cookie whose expiry or settings are out of date. */
  #outdatesCookie(changed: boolean, now: Snapshot, maxAge: number | null): boolean {
    const { options } = this.context;
    if (changed && now.get("cookie") !== this.#saved.get("cookie")) return true;
    if (maxAge === null || this.#passive) return false;
    if (!options.rolling) return changed;
    // express-session sends a rolling cookie with each answer, so a cookie that it has sent expires soon.
    return (Boolean(options.moveFrom) || this.#storesCookieExpiry()) && this.#setsCookie();
  }

  /** Whether the response must set a cookie: to replace an outdated one, or to start an empty session. */
  #needsCookie(now: Snapshot): boolean {
    if (this.headersWritten || !this.hasBrowser) return false;
    if (this.browser.view.session) return this.#cookieOutdated && this.browser.cookie.action === "keep";
    const idWasRead = this.#regenerated && now.has("id");
    return idWasRead || Boolean(this.context.options.saveUninitialized && !this.#cookieHasRecord());
  }

  #storesCookieExpiry(): boolean {
    return this.context.namespace.attribute(COOKIE_EXPIRES) in (this.browser.view.session?.attributes ?? {});
  }

  /** To Sojourn an impersonation is a renewal as another user, and so is the way back. */
  #loginIntent(userId: string): "login" | "renew" {
    const returns = this.pendingIntent !== "login" && userId === this.browser.view.session?.impersonator;
    return this.description.impersonation || returns ? "renew" : "login";
  }

  #proof(userId: string, secondFactors: string[] | undefined): Partial<Change> {
    const { rememberedAt, rememberSeconds, upstream, authMethods } = this.description;
    return {
      userId,
      authenticatedAt: rememberedAt === null ? UNKNOWN_TIME : rememberedAt,
      rememberSeconds: rememberSeconds && Math.ceil(rememberSeconds),
      upstream: upstream ?? this.context.user.upstream(this.req.session),
      authMethods: secondFactors ? [...(authMethods ?? []), ...secondFactors] : authMethods,
    };
  }

  async #commit(change: Change, patch: Patch, now: Snapshot, maxAge: number | null): Promise<void> {
    const { browser, req } = this;
    const { lifetimes, namespace, user, warn } = this.context;
    const stored = browser.view.session;
    const isNew = change.userId !== undefined || !stored;
    const tooLate = "a new session needs a cookie, but the headers have been sent";
    const losesCookie = this.headersWritten || (this.cookieIsLost && browser.cookies.length > 0);
    if (losesCookie && change.intent !== "save") throw new SojournError(500, "headers_sent", tooLate);
    const seconds = lifetimes.seconds(maxAge, req.session);
    if (isNew) Object.assign(change, this.origin(), { idleTimeoutSeconds: seconds });
    else if (maxAge !== this.#savedMaxAge) {
      change.idleTimeoutSeconds = seconds ?? (await lifetimes.granted(stored.policy)).idleTimeoutSeconds;
    }
    const sendsCookie = isNew || change.intent === "renew" || change.resendCookie || browser.cookie.action === "set";
    if (sendsCookie && maxAge !== null) this.#addCookieExpiry(patch, maxAge);
    this.#regenerated = false;
    if (change.userId) this.description = {};

    const saved = await browser.commit(change, patch).catch((error: SojournError) => {
      // To make a login fit, Sojourn drops values that carry over, but none that the login sets. So set fewer.
      const carries = change.userId && stored && (stored.userId ?? change.userId) === change.userId;
      if (error.code !== "too_large" || !carries) throw error;
      return browser.commit(change, namespace.without(patch, stored.attributes, user.topName));
    });
    if (saved && isNew && this.headersWritten) throw new SojournError(500, "headers_sent", tooLate);
    this.#saved = now;
    this.#savedMaxAge = maxAge;
    if (change.userId) {
      this.#login = "own";
      this.#knownUser = change.userId;
      this.pendingIntent = undefined;
    }
    const { session, omitted = [] } = browser.view;
    for (const name of omitted) warn(`a login left ${JSON.stringify(name)} behind, because the session was full`);
    if (saved && session && sendsCookie) this.cookie.endAt(Date.parse(session.expiresAt));
    if (saved && session && seconds && change.idleTimeoutSeconds && seconds > session.idleTimeoutSeconds) {
      const { policy, idleTimeoutSeconds: limit } = session;
      warn(`the policy ${policy} cuts the application's lifetime to ${limit} s; raise its longestTimeoutSeconds`);
    }
  }

  /** Adds to a patch the time at which the browser will drop the cookie that is about to be sent. */
  #addCookieExpiry(patch: Patch, maxAge: number): void {
    const { namespace, options } = this.context;
    const name = namespace.attribute(COOKIE_EXPIRES);
    patch.remove = patch.remove.filter((removed) => removed !== name);
    if (!options.rolling) patch.set.push([name, `${Date.now() + maxAge}`]);
    else if (options.moveFrom) patch.set.push([name, "0"]);
    else if (this.#storesCookieExpiry()) patch.remove.push(name);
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
    this.#pinnedId = undefined;
    this.cookie = this.configured.copy();
    this.req.session = new Session(this, this.cookie);
    return this.req.session;
  }

  #snapshot(session: Session): Snapshot {
    const snapshot = snapshotOf(session);
    const cookie = differences(session.cookie ?? this.configured, this.configured);
    if (cookie) snapshot.set("cookie", JSON.stringify(cookie));
    if (this.#pinnedId) snapshot.set("id", JSON.stringify(this.#pinnedId));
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
