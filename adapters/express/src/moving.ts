import type { Patch, Snapshot } from "./attributes";
import { BrowserSession, type Change, type Read, type StoredSession } from "./browser";
import type { Move } from "./context";
import { asSojournError } from "./errors";
import { importOf, lastUse, lifetimeOf, type MoveRequest, omitExcess } from "./import";
import type { Entry } from "./ledger";
import { UNKNOWN_TIME } from "./login";
import { Mirror, parse, sharedValues } from "./mirror";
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
interface OldState {
  id: string;
  mirror: Mirror | undefined;
  unreadable: boolean;
  entry: Entry | undefined;
}

/**
 * The browser's protocol while sessions move over from connect-redis. Each session is in both stores. If either store
 * loses a session before its deadline, the session has ended. If a session only idled out in Sojourn, its record in the
 * old store has "lapsed", and gets a new session.
 *
 * The old store is read first and written last. Otherwise a request could see the live session of an old id, and
 * miss the record that a change of id has just removed.
 */
export class MovingSession extends BrowserSession {
  /** Whether the browser's record, or a change to it, cannot be moved. */
  failed = false;
  /** Whether the record needs a request that can take a new cookie. */
  needsRequest = false;
  /** Whether a browser or the application gave the cookies. A sweep signs any id, also another application's. */
  ownsCookies: boolean;
  /** The record of the session in the view, or the one that has lapsed. */
  #old: OldState | undefined;
  #lapsed = false;
  #late = false;
  /** Whether the record must last as long as the session. A sweep prolongs no record of unknown ownership. */
  #prolongs = false;

  /** A cookie that express-session would refuse is left out. */
  constructor(
    private readonly visit: MoveRequest,
    private readonly move: Move,
    cookies: string[],
  ) {
    const { protocol, signer } = visit.context;
    super(
      protocol,
      cookies.filter((cookie) => signer.idOf(cookie)),
    );
    this.ownsCookies = visit.hasBrowser;
  }

  override async read(touch: boolean): Promise<Read> {
    const found = await Promise.all(this.#ids(this.currentCookies()).map((id) => this.#fetch(id)));
    this.#follow(undefined);
    let view = await super.read(touch);
    for (const old of found) {
      if (view.state === "none" && (await this.#resolveUnknown(old))) view = await super.read(touch);
    }
    const [id] = view.state === "late" ? [] : this.#ids([view.cookie ?? ""]);
    const old = found.find((each) => each.id === id);
    if (!old || !view.session) return view;
    this.#follow(old);
    if (old.unreadable) {
      this.fail(UNREADABLE);
      return { state: "none", visit: view.visit };
    }
    if (old.mirror) {
      this.#prolongs = this.#owns(old) || Date.parse(view.session.expiresAt) > (old.entry?.until ?? Infinity);
      if (!touch && lastUse(this.visit.context, old.mirror) > Date.parse(view.session.lastSeenAt) + TOUCH_MS) {
        view = await super.read(true);
      }
      if (view.session) await this.#update(view.session);
    } else if (hasEnded(old.entry)) {
      await this.#logOutOfSojourn(old.id);
      await this.#cancelImport(old.id);
      await this.move.ledger.end(old.id);
      return super.read(touch);
    } else if (old.entry) {
      // Instances without moveFrom have kept the session alive, and let the record expire.
      await this.move.ledger.forget(old.id);
    }
    return view;
  }

  override async commit(change: Change, patch?: Patch): Promise<boolean> {
    if (this.#late && change.intent === "save" && !this.view.session) return false;
    const { ledger, store } = this.move;
    const replaced = this.#ids(this.currentCookies());
    const revives = this.#lapsed && !this.needsRequest && !this.failed;
    const deletes = this.#owns(this.#old);
    // A cancellation follows changes of id, so it would end the successor of a session that Sojourn holds.
    const cancels = change.intent === "logout" || this.view.state === "none";
    const saved = await super.commit(change, patch);
    const { cookie, view } = this;
    const [id] = saved && cookie.action === "set" ? this.#ids([cookie.value]) : [];
    if (id && view.session && !replaced.includes(id)) {
      const values = this.#valuesOf(view.session);
      const record = { text: "", expiresAt: 0, data: { ...parse(values), cookie: this.#cookieData() } };
      const data = new Mirror(record, ledger.marksOf(id)).merged(values, view.session.version);
      await store.create(id, data, Date.parse(view.session.expiresAt));
      await ledger.update(id, entryOf(view.session, true));
      this.#follow(await this.#fetch(id));
      this.#prolongs = true;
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
    const { id, mirror } = this.#old ?? {};
    if (!id || !mirror || !(session || this.#lapsed)) return undefined;
    const inSojourn = session ? this.#valuesOf(session) : new Map();
    const names = session ? mirror.changedNames(inSojourn) : [...mirror.values.keys()];
    const values = new Map(names.map((name) => [name, mirror.values.get(name)]));
    omitExcess(this.visit.context, values, inSojourn);
    const changesMaxAge = session ? mirror.note !== undefined && mirror.note.maxAge !== mirror.maxAge : values.size > 0;
    if (values.size === 0 && !changesMaxAge) return undefined;
    const after = new Date(mirror.note?.at ?? UNKNOWN_TIME);
    return { values, after, ...(changesMaxAge && { maxAge: mirror.maxAge }), ...(!session && !isToken(id) && { id }) };
  }

  /** Ends Sojourn's session, whose user has left the record. The record stays, and has lapsed. */
  async release(): Promise<void> {
    if (!this.#old) return;
    await this.move.ledger.update(this.#old.id, { until: 0 });
    await this.#logOutOfSojourn(this.#old.id);
    this.view = await super.read(false);
    this.#lapsed = true;
  }

  fail(reason: string): void {
    this.failed = true;
    this.visit.context.warn(`a session of the old store cannot be moved: ${reason}`);
  }

  #follow(old: OldState | undefined): void {
    this.#old = old;
    this.#lapsed = false;
  }

  /** Imports, discards or lapses the record of an id that opens nothing in Sojourn. Returns true after an import. */
  async #resolveUnknown(old: OldState): Promise<boolean> {
    const { id, mirror, entry } = old;
    const { ledger } = this.move;
    if (Date.now() < (entry?.replacedAt ?? 0) + LATE_MS) {
      this.#late = true;
    } else if (old.unreadable) {
      this.fail(UNREADABLE);
    } else if (!mirror) {
      if (entry && entry.until < Date.now()) await ledger.forget(id);
    } else if (!entry?.idleSeconds && !entry?.ended && !mirror.note) {
      return !isToken(id) && this.#import(old, mirror, mirror.values);
    } else if (entry?.ended || (entry?.idleSeconds && hasEnded(entry) && hasEnded(await ledger.get(id)))) {
      // The entry is read again because a release may have come between the two stores' reads.
      await this.#discard(old);
    } else {
      this.#lapse(old, mirror, entry?.idleSeconds);
    }
    return false;
  }

  /** Only a record that express-session has used within the policy's idle timeout gets a new session. */
  #lapse(old: OldState, mirror: Mirror, idleSeconds = Infinity): void {
    if (this.#lapsed || lastUse(this.visit.context, mirror) + idleSeconds * 1000 < Date.now()) return;
    this.#old = old;
    this.#lapsed = true;
  }

  async #import(old: OldState, mirror: Mirror, values: Snapshot): Promise<boolean> {
    const { context, hasBrowser } = this.visit;
    const { ledger } = this.move;
    try {
      const { body, policy } = importOf(this.visit, old.id, mirror, values);
      const { idleTimeoutSeconds } = await context.lifetimes.granted(policy, lifetimeOf(context, mirror));
      if (lastUse(context, mirror) + idleTimeoutSeconds * 1000 < Date.now()) return false;
      await ledger.update(old.id, { until: Date.now() + idleTimeoutSeconds * 1000 });
      await context.client.call({ method: "POST", path: "/v1/sessions/import", body, repeats: true });
      return true;
    } catch (thrown) {
      const error = asSojournError(thrown);
      if (error.status === 503 || error.code === "unknown_policy") throw error;
      if (error.code === "session_ended" || error.code === "user_locked") await this.#discard(old);
      else if (error.code === "token_in_use") this.#lapse(old, mirror);
      // An empty session under the same cookie keeps what a guest stores from replacing that cookie.
      else if (hasBrowser && values.size > 0) return this.#import(old, mirror, new Map());
      else this.fail(error.detail);
      return false;
    }
  }

  /** Writes Sojourn's values and deadline to the record, unless it has gone. */
  async #update(session: StoredSession, withCookie = false): Promise<void> {
    const { ledger, store } = this.move;
    const old = this.#old;
    if (!old?.mirror) return;
    const entry = entryOf(session, this.#owns(old));
    if (entry.until !== old.entry?.until || entry.proven !== old.entry.proven) await ledger.update(old.id, entry);
    old.entry = entry;
    for (let written = false; old.mirror && !written; ) {
      const { record, note } = old.mirror;
      if ((note?.version ?? 0) > session.version) return; // A parallel request has written newer values.
      const cookie = this.visit.hasBrowser ? this.#cookieData() : record.data.cookie;
      const data = old.mirror.merged(this.#valuesOf(session), session.version, withCookie ? cookie : undefined);
      if (JSON.stringify(data) === JSON.stringify(record.data)) break;
      written = await store.replace(old.id, record, data);
      old.mirror = (await this.#fetchMirror(old.id)).mirror;
    }
    const later = old.mirror && entry.until > old.mirror.record.expiresAt + 100;
    if (this.#prolongs && (later || withCookie)) await store.expire(old.id, entry.until);
  }

  #owns(old: OldState | undefined): boolean {
    return this.ownsCookies || Boolean(old?.entry?.proven);
  }

  /** Ends the record of a revoked session. A record of unknown ownership is deleted only once its cookie arrives. */
  async #discard(old: OldState): Promise<void> {
    await this.move.ledger.end(old.id);
    if (this.#owns(old)) await this.move.store.delete(old.id);
  }

  async #logOutOfSojourn(id: string): Promise<void> {
    const { protocol, signer } = this.visit.context;
    await new BrowserSession(protocol, signer.cookiesOf(id)).commit({ intent: "logout" });
  }

  /** Makes Sojourn refuse any import of the id, also one that is under way. */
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

  async #fetch(id: string): Promise<OldState> {
    const [held, entry] = await Promise.all([this.#fetchMirror(id), this.move.ledger.get(id)]);
    return { id, ...held, entry };
  }

  async #fetchMirror(id: string): Promise<Pick<OldState, "mirror" | "unreadable">> {
    const record = await this.move.store.get(id);
    const mirror = typeof record === "object" ? new Mirror(record, this.move.ledger.marksOf(id)) : undefined;
    return { mirror, unreadable: record === UNREADABLE };
  }

  #valuesOf(session: StoredSession): Snapshot {
    return sharedValues(Object.fromEntries(this.visit.context.namespace.read(session.attributes)));
  }

  #cookieData(): OldData["cookie"] {
    return JSON.parse(JSON.stringify(this.visit.req.session?.cookie ?? this.visit.cookie));
  }
}

/** Whether a session that one of the stores has lost was ended, and did not just idle out. */
function hasEnded(entry: Entry | undefined): boolean {
  return entry !== undefined && (entry.ended === true || Date.now() < entry.until);
}

function entryOf({ id, expiresAt, idleTimeoutSeconds }: StoredSession, proven: boolean): Entry {
  return { until: Date.parse(expiresAt), idleSeconds: idleTimeoutSeconds, sessionId: id, ...(proven && { proven }) };
}
