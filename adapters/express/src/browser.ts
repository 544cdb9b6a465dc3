import { randomUUID } from "node:crypto";
import type { Patch } from "./attributes";
import type { Batcher } from "./batch";
import { errorOf, loginRequired, SojournError } from "./errors";
import type { Upstream } from "./identity";

/** The fields of a session that this package reads. */
export interface StoredSession {
  id: string;
  userId?: string;
  impersonator?: string;
  policy: string;
  version: number;
  createdAt: string;
  lastSeenAt: string;
  expiresAt: string;
  idleTimeoutSeconds: number;
  attributes?: object;
}

/** What a request's cookies open. */
export interface View {
  state: "user" | "visitor" | "late" | "none";
  session?: StoredSession;
  /** Whether the user may be shown without a login that this application stored. */
  shared?: boolean;
  /** Opaque. It holds tokens, so it is never logged. */
  visit?: string;
}

export interface Read extends View {
  /** The value that opened the session. */
  cookie?: string;
}

export interface Watched {
  live: boolean;
  sessionId?: string;
}

export interface Change {
  intent: "save" | "login" | "renew" | "logout";
  userId?: string;
  policy?: string;
  idleTimeoutSeconds?: number;
  authMethods?: string[];
  authenticatedAt?: Date;
  rememberSeconds?: number;
  upstream?: Upstream;
  label?: string;
  touch?: boolean;
  client?: { ip?: string; userAgent?: string };
  resendCookie?: boolean;
}

export interface Committed extends View {
  outcome: "saved" | "dropped" | "refused";
  reason: string;
  omitted?: string[];
  cookie: { action: "keep" | "clear" } | { action: "set"; value: string; maxAge: number };
}

/** The operations of the browser's protocol, and the settings that go with them. */
export interface Protocol {
  reads: Batcher<Read>;
  watches: Batcher<Watched>;
  commits: Batcher<Committed>;
  settings: { namespace: string; sharedLogin: boolean; eventAttributes: string };
}

/** One request's side of the browser's protocol. It holds the view and the cookie that Sojourn last gave. */
export class BrowserSession {
  view: View & Pick<Committed, "omitted"> = { state: "none" };
  /** What the response must do with the cookie. */
  cookie: Committed["cookie"] = { action: "keep" };
  lastIntent: Change["intent"] | undefined;

  constructor(
    private readonly protocol: Protocol,
    readonly cookies: string[],
  ) {}

  /** The request's cookies, after the one that a commit has set. */
  currentCookies(): string[] {
    return this.cookie.action === "set" ? [this.cookie.value, ...this.cookies] : this.cookies;
  }

  read(touch: boolean): Promise<Read> {
    const { namespace, sharedLogin } = this.protocol.settings;
    const item = { cookies: this.currentCookies(), namespace, sharedLogin, touch: touch && undefined };
    return this.protocol.reads.send(JSON.stringify(item));
  }

  /** Returns false if Sojourn dropped the change, and throws if Sojourn refused it. */
  async commit(change: Change, patch: Patch = { set: [], remove: [] }): Promise<boolean> {
    const remove = patch.remove.length > 0 ? patch.remove : undefined;
    const nonce = randomUUID() + randomUUID(); // Unlike randomBytes, it draws on a buffer of random data.
    const { visit } = this.view;
    const from = visit ? { visit } : { cookies: this.cookies };
    const item = withValues({ ...change, ...this.protocol.settings, ...from, nonce, remove }, "set", patch.set);
    const result = await this.protocol.commits.send(item).catch((error: SojournError) => {
      const [largest] = patch.set.toSorted(([, a], [, b]) => b.length - a.length);
      if (error.code !== "too_large" || !largest) throw error;
      throw new SojournError(413, "too_large", `${JSON.stringify(largest[0])} does not fit: ${error.detail}`);
    });
    const { outcome, reason, cookie } = result;
    this.view = result;
    this.lastIntent = change.intent;
    if (cookie.action !== "keep") this.cookie = cookie;
    if (outcome === "saved") return true;
    const authenticates = change.authMethods || change.userId;
    if (outcome === "dropped" && !authenticates) return false;
    if (outcome === "refused" && reason === "ended") throw loginRequired("the user's logins have been revoked since");
    if (outcome === "dropped") throw loginRequired("the session ended during this request");
    throw errorOf({ status: 403, code: reason, detail: `the login was refused: ${reason}` });
  }
}

/** Returns `fields` as JSON, with one more field for the values, which are JSON text already. */
export function withValues(fields: object, name: string, values: Patch["set"]): string {
  const members = values.map(([key, json]) => `${JSON.stringify(key)}:${json}`).join(",");
  const rest = JSON.stringify(fields);
  return members ? `{"${name}":{${members}}${rest === "{}" ? "" : ","}${rest.slice(1)}` : rest;
}
