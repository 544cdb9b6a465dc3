import type { Patch, Snapshot } from "./attributes";
import { Browser, type Change, type Read, type Stored } from "./browser";
import type { Move } from "./context";
import { Copy, parse, sharedValues } from "./copy";
import { asSojournError } from "./errors";
import { importOf, lastUse, lifetimeOf, type Mover, omitExcess } from "./import";
import type { Entry } from "./ledger";
import { UNKNOWN_TIME } from "./login";
import { type OldData, UNREADABLE } from "./old-store";
import { isToken } from "./signature";

/** Sojourn slides a session at least this often while it is in use. */
const TOUCH_MS = 60_000;
/** For this long after a browser got a new cookie, Sojourn drops the writes of its other requests. */
const LATE_MS = 10_000;

/** What express-session has done to a session since the two stores last agreed. */
export interface OldChanges {
  values: Map<string, string | undefined>;
  /** Absent if it has not changed. */
  maxAge?: number | null;
  /** The changes are later than this. */
  after: Date;
  /** The `req.sessionID` to keep, if they need a new session. */
  id?: string;
}

/** What the old store holds under one id. */
interface Old {
  id: string;
  copy: Copy | undefined;
  unreadable: boolean;
  entry: Entry | undefined;
}

/**
 * The browser's protocol while sessions move over from connect-redis. Each session is in both stores. One that either
 * store loses before its time has ended. One that only idled out in Sojourn has lapsed, and its record gets a new session.
 *
 * The old store is read first and written last, so a record that a change of id has removed is never seen beside the
 * live session of the old id.
 */
export class MovingBrowser extends Browser {
  /** Whether the browser's record, or a change to it, cannot be moved. */
  failed = false;
  /** Whether the record needs a request that can take a new cookie. */
  waits = false;
  /** Whether a browser, or the application, has said that the cookies are its own. A sweep only signs what it finds. */
  vouched: boolean;
  /** The record of the session in the view, or the one that has lapsed. */
  #old: Old | undefined;
  #lapsed = false;
  #late = false;
  /** Whether the record must last as long as the session. A sweep alone prolongs none that may be another's. */
  #prolongs = false;

  /** A cookie that express-session would refuse is left out. */
  constructor(
    private readonly visit: Mover,
    private readonly move: Move,
    cookies: string[],
  ) {
    const { protocol, signer } = visit.context;
    super(
      protocol,
      cookies.filter((cookie) => signer.idOf(cookie)),
    );
    this.vouched = visit.hasBrowser;
  }

  override async read(touch: boolean): Promise<Read> {
    const found = await Promise.all(this.#ids(this.currentCookies()).map((id) => this.#fetch(id)));
    [this.#old, this.#lapsed] = [undefined, false];
    let view = await super.read(touch);
    for (const old of found) {
      if (view.state === "none" && (await this.#settle(old))) view = await super.read(touch);
    }
    const [id] = view.state === "late" ? [] : this.#ids([view.cookie ?? ""]);
    const old = found.find((each) => each.id === id);
    if (!old || !view.session) return view;
    [this.#old, this.#lapsed] = [old, false];
    if (old.unreadable) {
      this.fail(UNREADABLE);
      return { state: "none", visit: view.visit };
    }
    if (old.copy) {
      this.#prolongs = this.#owns(old) || Date.parse(view.session.expiresAt) > (old.entry?.until ?? Infinity);
      if (!touch && lastUse(this.visit.context, old.copy) > Date.parse(view.session.lastSeenAt) + TOUCH_MS) {
        view = await super.read(true);
      }
      if (view.session) await this.#update(view.session);
    } else if (hasEnded(old.entry)) {
      await this.#logOutOfSojourn(old.id);
      await this.#cancelImport(old.id);
      await this.move.ledger.end(old.id);
      return super.read(touch);
    } else if (old.entry) {
      await this.move.ledger.forget(old.id); // Instances without moveFrom have kept the session, and let the record expire.
    }
    return view;
  }

  override async commit(change: Change, patch?: Patch): Promise<boolean> {
    if (this.#late && change.intent === "save" && !this.view.session) return false;
    const { ledger, store } = this.move;
    const replaced = this.#ids(this.currentCookies());
    const revives = this.#lapsed && !this.waits && !this.failed;
    const deletes = this.#owns(this.#old);
    // A cancellation follows changes of id, so it would end the successor of a session that Sojourn holds.
    const cancels = change.intent === "logout" || this.view.state === "none";
    const saved = await super.commit(change, patch);
    const { cookie, view } = this;
    const [id] = saved && cookie.action === "set" ? this.#ids([cookie.value]) : [];
    if (id && view.session && !replaced.includes(id)) {
      const values = this.#valuesOf(view.session);
      const record = { text: "", expiresAt: 0, data: { ...parse(values), cookie: this.#cookieData() } };
      const data = new Copy(record, ledger.marksOf(id)).merged(values, view.session.version);
      await store.create(id, data, Date.parse(view.session.expiresAt));
      await ledger.update(id, entryOf(view.session, true));
      [this.#old, this.#lapsed, this.#prolongs] = [await this.#fetch(id), false, true];
    } else if (saved && view.session) {
      await this.#update(view.session, Boolean(change.idleTimeoutSeconds || change.resendCookie));
    }
    if (change.intent === "logout" || (saved && (change.intent !== "save" || revives))) {
      for (const ended of replaced) {
        if (cancels) await this.#cancelImport(ended);
        await ledger.end(ended, revives && id ? Date.now() : undefined);
        if (deletes) await store.delete(ended);
      }
    }
    return saved;
  }

  /** Returns what express-session has changed, as far as it fits. Of a record that has lapsed, that is everything. */
  oldChanges(): OldChanges | undefined {
    const { session } = this.view;
    const { id, copy } = this.#old ?? {};
    if (!id || !copy || !(session || this.#lapsed)) return undefined;
    const inSojourn = session ? this.#valuesOf(session) : new Map();
    const names = session ? copy.changedNames(inSojourn) : [...copy.values.keys()];
    const values = new Map(names.map((name) => [name, copy.values.get(name)]));
    omitExcess(this.visit.context, values, inSojourn);
    const changesMaxAge = session ? copy.note !== undefined && copy.note.maxAge !== copy.maxAge : values.size > 0;
    if (values.size === 0 && !changesMaxAge) return undefined;
    const after = new Date(copy.note?.at ?? UNKNOWN_TIME);
    return { values, after, ...(changesMaxAge && { maxAge: copy.maxAge }), ...(!session && !isToken(id) && { id }) };
  }

  /** Ends Sojourn's session, whose user has left the record. The record stays, and has lapsed. */
  async release(): Promise<void> {
    if (!this.#old) return;
    await this.move.ledger.update(this.#old.id, { until: 0 });
    await this.#logOutOfSojourn(this.#old.id);
    [this.view, this.#lapsed] = [await super.read(false), true];
  }

  fail(reason: string): void {
    this.failed = true;
    this.visit.context.warn(`a session of the old store cannot be moved: ${reason}`);
  }

  /** Decides about an id that opens nothing in Sojourn. Returns true if it has been imported. */
  async #settle(old: Old): Promise<boolean> {
    const { id, copy, entry } = old;
    const { ledger } = this.move;
    if (Date.now() < (entry?.replacedAt ?? 0) + LATE_MS) {
      this.#late = true;
    } else if (old.unreadable) {
      this.fail(UNREADABLE);
    } else if (!copy) {
      if (entry && entry.until < Date.now()) await ledger.forget(id);
    } else if (!entry?.idleSeconds && !entry?.ended && !copy.note) {
      return !isToken(id) && this.#import(old, copy, copy.values);
    } else if (entry?.ended || (entry?.idleSeconds && hasEnded(entry) && hasEnded(await ledger.get(id)))) {
      // The entry is read again because a release may have come between the two stores' reads.
      await this.#discard(old);
    } else {
      this.#lapse(old, copy, entry?.idleSeconds);
    }
    return false;
  }

  /** Only a record that express-session has used within the policy's idle timeout gets a new session. */
  #lapse(old: Old, copy: Copy, idleSeconds = Infinity): void {
    if (this.#lapsed || lastUse(this.visit.context, copy) + idleSeconds * 1000 < Date.now()) return;
    [this.#old, this.#lapsed] = [old, true];
  }

  async #import(old: Old, copy: Copy, values: Snapshot): Promise<boolean> {
    const { context, hasBrowser } = this.visit;
    const { ledger } = this.move;
    try {
      const { body, policy } = importOf(this.visit, old.id, copy, values);
      const { idleTimeoutSeconds } = await context.lifetimes.recent(policy, lifetimeOf(context, copy));
      if (lastUse(context, copy) + idleTimeoutSeconds * 1000 < Date.now()) return false;
      await ledger.update(old.id, { until: Date.now() + idleTimeoutSeconds * 1000 });
      await context.client.call({ method: "POST", path: "/v1/sessions/import", body, repeats: true });
      return true;
    } catch (thrown) {
      const error = asSojournError(thrown);
      if (error.status === 503 || error.code === "unknown_policy") throw error;
      if (error.code === "session_ended" || error.code === "user_locked") await this.#discard(old);
      else if (error.code === "token_in_use") this.#lapse(old, copy);
      // An empty session under the same cookie keeps what a guest stores from replacing that cookie.
      else if (hasBrowser && values.size > 0) return this.#import(old, copy, new Map());
      else this.fail(error.detail);
      return false;
    }
  }

  /** Writes Sojourn's values and deadline to the record, unless it has gone. */
  async #update(session: Stored, withCookie = false): Promise<void> {
    const { ledger, store } = this.move;
    const old = this.#old;
    if (!old?.copy) return;
    const entry = entryOf(session, this.#owns(old));
    if (entry.until !== old.entry?.until || entry.proven !== old.entry.proven) await ledger.update(old.id, entry);
    old.entry = entry;
    for (let written = false; old.copy && !written; ) {
      const { record, note } = old.copy;
      if ((note?.version ?? 0) > session.version) return; // A parallel request has written newer values.
      const cookie = this.visit.hasBrowser ? this.#cookieData() : record.data.cookie;
      const data = old.copy.merged(this.#valuesOf(session), session.version, withCookie ? cookie : undefined);
      if (JSON.stringify(data) === JSON.stringify(record.data)) break;
      written = await store.replace(old.id, record, data);
      old.copy = (await this.#fetchCopy(old.id)).copy;
    }
    const later = old.copy && entry.until > old.copy.record.expiresAt + 100;
    if (this.#prolongs && (later || withCookie)) await store.expire(old.id, entry.until);
  }

  #owns(old: Old | undefined): boolean {
    return this.vouched || Boolean(old?.entry?.proven);
  }

  /** For a record whose session has been revoked. One that may be another application's stays until its cookie arrives. */
  async #discard(old: Old): Promise<void> {
    await this.move.ledger.end(old.id);
    if (this.#owns(old)) await this.move.store.delete(old.id);
  }

  async #logOutOfSojourn(id: string): Promise<void> {
    const { protocol, signer } = this.visit.context;
    await new Browser(protocol, signer.cookiesOf(id)).commit({ intent: "logout" });
  }

  /** Refuses an import that is under way. */
  async #cancelImport(id: string): Promise<void> {
    const { client, signer } = this.visit.context;
    for (const token of isToken(id) ? [] : signer.cookiesOf(id)) {
      const call = { method: "POST", path: "/v1/sessions/import/cancel", repeats: true } as const;
      await client.call({ ...call, body: JSON.stringify({ token }) }).catch((thrown: unknown) => {
        if (asSojournError(thrown).status === 503) throw thrown; // An id that is no valid token was never imported.
      });
    }
  }

  #ids(cookies: string[]): string[] {
    return [...new Set(cookies.flatMap((cookie) => this.visit.context.signer.idOf(cookie) ?? []))].slice(0, 8);
  }

  async #fetch(id: string): Promise<Old> {
    const [held, entry] = await Promise.all([this.#fetchCopy(id), this.move.ledger.get(id)]);
    return { id, ...held, entry };
  }

  async #fetchCopy(id: string): Promise<Pick<Old, "copy" | "unreadable">> {
    const record = await this.move.store.get(id);
    const copy = typeof record === "object" ? new Copy(record, this.move.ledger.marksOf(id)) : undefined;
    return { copy, unreadable: record === UNREADABLE };
  }

  #valuesOf(session: Stored): Snapshot {
    return sharedValues(Object.fromEntries(this.visit.context.namespace.read(session.attributes)));
  }

  #cookieData(): OldData["cookie"] {
    return JSON.parse(JSON.stringify(this.visit.req.session?.cookie ?? this.visit.cookie));
  }
}

/** For a session that one of the stores has lost. */
function hasEnded(entry: Entry | undefined): boolean {
  return entry !== undefined && (entry.ended === true || Date.now() < entry.until);
}

function entryOf({ id, expiresAt, idleTimeoutSeconds }: Stored, proven: boolean): Entry {
  return { until: Date.parse(expiresAt), idleSeconds: idleTimeoutSeconds, sessionId: id, ...(proven && { proven }) };
}
