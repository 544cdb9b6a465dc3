import type { Request } from "express";
import type { Patch, Snapshot } from "./attributes";
import { Browser, type Change, type Read, type Stored, withValues } from "./browser";
import type { Context } from "./context";
import { type Cookie, differences } from "./cookie";
import { Copy, sharedValues } from "./copy";
import { asSojournError } from "./errors";
import { UNKNOWN_TIME } from "./login";
import type { OldRecord, OldStore } from "./old-store";
import { isToken } from "./signature";

/** Leaves room, within a session's 64 KiB, for the adapter's own attributes and for a login. */
const MAX_BYTES = 62 * 1024;
/** Sojourn slides a session at least this often while it is in use. */
const TOUCH_MS = 60_000;
const REFUSALS = ["session_ended", "token_in_use", "user_locked", "session_limit"];

/** What a move needs of the request. */
export interface Mover {
  readonly context: Context;
  readonly req: Request;
  readonly configured: Cookie;
  readonly cookie: Cookie;
  origin(): Pick<Change, "policy" | "client">;
}

/** What express-session has done to a session since the two stores last agreed. */
export interface OldChanges {
  values: Map<string, string | undefined>;
  /** Absent if it has not changed. */
  maxAge?: number | null;
  /** The changes are later than this. */
  after: Date;
}

/**
 * The browser's protocol while sessions move over from connect-redis. Each session is in both stores, and lives only
 * while both hold it. The old store is read first and written last, so a record that a change of id has removed is
 * never seen beside the live session of the old id.
 */
export class MovingBrowser extends Browser {
  /** Why the browser's record could not be imported. */
  failure: string | undefined;
  /** The old store's id of the session in the view, if that has a record. */
  #id: string | undefined;
  #record: OldRecord | undefined;

  constructor(
    private readonly visit: Mover,
    private readonly old: OldStore,
    cookies: string[],
  ) {
    super(visit.context.protocol, cookies);
  }

  override async read(touch: boolean): Promise<Read> {
    const records = new Map<string, OldRecord | undefined>();
    for (const id of this.#ids(this.currentCookies())) records.set(id, await this.old.get(id));
    let view = await super.read(touch);
    for (const [id, record] of records) {
      if (view.state === "none" && record && (await this.#import(id, record))) view = await super.read(touch);
    }
    const [id] = view.state === "late" ? [] : this.#ids([view.cookie ?? ""]);
    [this.#id, this.#record] = [id, records.get(id ?? "")];
    if (!id || !view.session) return view;
    if (this.#record) {
      if (!touch && this.#lastUse(this.#record).getTime() > Date.parse(view.session.lastSeenAt) + TOUCH_MS) {
        view = await super.read(true);
      }
      if (view.session) await this.#update(view.session);
    } else if (await this.old.isShared(id)) {
      await this.#end(id);
      return super.read(touch);
    }
    return view;
  }

  override async commit(change: Change, patch?: Patch): Promise<boolean> {
    const replaced = this.#ids(this.currentCookies());
    // A cancellation follows changes of id, so it would end the successor of a session that Sojourn holds.
    const cancels = change.intent === "logout" || this.view.state === "none";
    const saved = await super.commit(change, patch);
    const { cookie, view } = this;
    const [id] = saved && cookie.action === "set" ? this.#ids([cookie.value]) : [];
    if (id && view.session && !replaced.includes(id)) {
      const values = this.#valuesOf(view.session);
      const copy = new Copy(id, { ...parse(values), cookie: this.#cookieData() });
      await this.old.create(id, copy.merged(values, view.session.version), msLeft(view.session));
      [this.#id, this.#record] = [id, await this.old.get(id)];
    } else if (saved && view.session) {
      await this.#update(view.session, Boolean(change.idleTimeoutSeconds || change.resendCookie));
    }
    if (change.intent === "logout" || (saved && change.intent !== "save")) {
      for (const ended of replaced) await (cancels ? this.#discard(ended) : this.old.delete(ended));
    }
    return saved;
  }

  /** Returns what express-session has changed, as far as it fits. */
  oldChanges(): OldChanges | undefined {
    const { session } = this.view;
    if (!this.#id || !this.#record || !session) return undefined;
    const [copy, inSojourn] = [new Copy(this.#id, this.#record.data), this.#valuesOf(session)];
    const values = new Map(copy.changedNames(inSojourn).map((name) => [name, copy.values.get(name)]));
    this.#omitExcess(values, inSojourn);
    const changesMaxAge = copy.note !== undefined && copy.note.maxAge !== copy.maxAge;
    if (values.size === 0 && !changesMaxAge) return undefined;
    return { values, ...(changesMaxAge && { maxAge: copy.maxAge }), after: new Date(copy.note?.at ?? UNKNOWN_TIME) };
  }

  /** Ends one session in both stores. */
  async #end(id: string): Promise<void> {
    const { protocol, signer } = this.visit.context;
    await new Browser(protocol, signer.cookiesOf(id)).commit({ intent: "logout" });
    await this.#discard(id);
  }

  #ids(cookies: string[]): string[] {
    return [...new Set(cookies.flatMap((cookie) => this.visit.context.signer.idOf(cookie) ?? []))].slice(0, 8);
  }

  /** The cancellation refuses an import that is under way, and one of a record that a slow request writes again. */
  async #discard(id: string): Promise<void> {
    const { client, signer } = this.visit.context;
    for (const token of isToken(id) ? [] : signer.cookiesOf(id)) {
      const call = { method: "POST", path: "/v1/sessions/import/cancel", repeats: true } as const;
      await client.call({ ...call, body: JSON.stringify({ token }) }).catch((thrown: unknown) => {
        if (asSojournError(thrown).status === 503) throw thrown; // An id that is no valid token was never imported.
      });
    }
    await this.old.delete(id);
  }

  /** Returns whether Sojourn now holds the record's session. */
  async #import(id: string, record: OldRecord): Promise<boolean> {
    const { client, warn } = this.visit.context;
    const copy = new Copy(id, record.data);
    let ended = isToken(id) || copy.note !== undefined;
    try {
      if (!ended) {
        const body = this.#importOf(id, copy, record);
        await this.old.share(id);
        await client.call({ method: "POST", path: "/v1/sessions/import", body, repeats: true });
        await this.old.share(id); // A sweep removes the id if the record has gone meanwhile.
        return true;
      }
    } catch (thrown) {
      const error = asSojournError(thrown);
      if (error.status === 503 || error.code === "unknown_policy") throw error;
      ended = REFUSALS.includes(error.code);
      if (!ended) this.failure = error.detail;
      if (!ended) warn(`a session of the old store cannot be moved, so its browser is a guest: ${error.detail}`);
    }
    if (ended) await this.old.delete(id);
    return false;
  }

  #importOf(id: string, copy: Copy, record: OldRecord): string {
    const { context, configured, req } = this.visit;
    const { lifetimes, namespace, protocol, signer, user } = context;
    const values = new Map(copy.values);
    this.#omitExcess(values, new Map());
    const session = parse(values);
    const userId = user.read(session);
    values.set("id", JSON.stringify(id)); // req.sessionID stays what it was.
    const cookie = differences(Object.assign(configured.copy(), { maxAge: copy.maxAge }), configured);
    if (cookie) values.set("cookie", JSON.stringify(cookie));

    Object.assign(req, { session }); // for a function that chooses the policy
    const idleTimeoutSeconds = lifetimes.seconds(copy.maxAge, record.data);
    // A record does not say when its user logged in, so any revocation refuses it.
    const login = userId && { userId, authenticatedAt: UNKNOWN_TIME, rememberSeconds: idleTimeoutSeconds };
    const fields = {
      token: signer.cookiesOf(id)[0],
      ...this.visit.origin(),
      ...(login && { ...login, upstream: user.upstream(session), label: namespace.label(id) }),
      ...{ namespace: protocol.settings.namespace, eventAttributes: protocol.settings.eventAttributes },
      ...{ idleTimeoutSeconds, lastSeenAt: this.#lastUse(record) },
    };
    Reflect.deleteProperty(req, "session");
    return withValues(fields, "attributes", namespace.changes(new Map(), values).set);
  }

  /** Writes Sojourn's values and deadline to the record, unless it has gone. */
  async #update(session: Stored, withCookie = false): Promise<void> {
    const id = this.#id;
    while (id && this.#record) {
      const record = this.#record;
      const copy = new Copy(id, record.data);
      if ((copy.note?.version ?? 0) > session.version) return; // A parallel request has written newer values.
      const data = copy.merged(this.#valuesOf(session), session.version, withCookie ? this.#cookieData() : undefined);
      const ttlMs = Math.max(msLeft(session), withCookie ? 0 : record.ttlMs);
      if (JSON.stringify(data) === JSON.stringify(record.data)) {
        return ttlMs > record.ttlMs + 100 ? this.old.expire(id, ttlMs) : undefined;
      }
      const written = await this.old.replace(id, record, data, ttlMs);
      this.#record = await this.old.get(id);
      if (written) return;
    }
  }

  /** Leaves the largest values out until the rest fit beside those that stay. The user is never left out. */
  #omitExcess(values: Map<string, string | undefined>, stored: Snapshot): void {
    const { namespace, user, warn } = this.visit.context;
    const bySize = [...values].toSorted(([, a], [, b]) => (b?.length ?? 0) - (a?.length ?? 0));
    for (const [name] of bySize.filter(([name, json]) => json && name !== user.topName)) {
      const all = new Map([...stored, ...values].filter((entry): entry is [string, string] => Boolean(entry[1])));
      if (Buffer.byteLength(withValues({}, "set", namespace.changes(new Map(), all).set)) <= MAX_BYTES) return;
      values.delete(name);
      warn(`the value ${JSON.stringify(name)} of a session in the old store is too large to be moved`);
    }
  }

  /** connect-redis restarts a record's time to live at each use. */
  #lastUse({ data, ttlMs }: OldRecord): Date {
    const lifetimeMs = (this.visit.context.lifetimes.seconds(data.cookie.originalMaxAge ?? null, data) ?? 0) * 1000;
    return new Date(Date.now() - (ttlMs < 0 ? 0 : Math.max(0, lifetimeMs - ttlMs)));
  }

  #valuesOf(session: Stored): Snapshot {
    return sharedValues(Object.fromEntries(this.visit.context.namespace.read(session.attributes)));
  }

  #cookieData(): OldRecord["data"]["cookie"] {
    return JSON.parse(JSON.stringify(this.visit.req.session?.cookie ?? this.visit.cookie));
  }
}

function parse(values: Snapshot): Record<string, unknown> {
  return Object.fromEntries(Array.from(values, ([name, json]) => [name, JSON.parse(json)]));
}

function msLeft(session: Stored): number {
  return Math.max(1, Date.parse(session.expiresAt) - Date.now());
}
