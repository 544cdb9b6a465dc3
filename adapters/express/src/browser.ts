import { randomBytes } from "node:crypto";
import type { Patch } from "./attributes";
import type { Batcher } from "./batch";
import { errorOf, loginRequired, SojournError } from "./errors";

/** What Sojourn shows a request. */
export interface View {
  state: "user" | "visitor" | "late" | "none";
  session?: { id: string; userId?: string; policy: string; idleTimeoutSeconds: number; attributes?: object };
  /** Whether the user may be shown without a login that this application stored. */
  shared?: boolean;
  /** Opaque. It holds tokens, so it is never logged. */
  visit?: string;
}

export interface Change {
  intent: "save" | "login" | "renew" | "logout";
  userId?: string;
  policy?: string;
  idleTimeoutSeconds?: number;
  authMethods?: string[];
  client?: { ip?: string; userAgent?: string };
  resendCookie?: boolean;
}

export interface Committed extends View {
  outcome: "saved" | "dropped" | "refused";
  reason: string;
  cookie: { action: "keep" | "clear" } | { action: "set"; value: string; maxAge: number };
}

/** The two operations of the browser's protocol, and the settings that go with them. */
export interface Protocol {
  reads: Batcher<View>;
  commits: Batcher<Committed>;
  settings: { namespace: string; sharedLogin: boolean; eventAttributes: string };
}

/** One request's side of the browser's protocol. Sojourn decides what the browser gets, and this class keeps it. */
export class Browser {
  view: View = { state: "none" };
  /** What the response must do with the cookie. */
  cookie: Committed["cookie"] = { action: "keep" };
  lastIntent: Change["intent"] | undefined;

  constructor(
    private readonly protocol: Protocol,
    readonly cookies: string[],
  ) {}

  read(): Promise<View> {
    const { namespace, sharedLogin } = this.protocol.settings;
    const cookies = this.cookie.action === "set" ? [this.cookie.value, ...this.cookies] : this.cookies;
    return this.protocol.reads.send(JSON.stringify({ cookies, namespace, sharedLogin }));
  }

  /** Returns false if Sojourn dropped the change, and throws if Sojourn refused it. */
  async commit(change: Change, patch: Patch = { set: [], remove: [] }): Promise<boolean> {
    const remove = patch.remove.length > 0 ? patch.remove : undefined;
    const nonce = randomBytes(24).toString("base64url");
    const fields = JSON.stringify({ ...change, ...this.protocol.settings, visit: this.view.visit, nonce, remove });
    // The values are JSON text already, so they are spliced in.
    const set = patch.set.map(([name, json]) => `${JSON.stringify(name)}:${json}`).join(",");
    const item = set ? `{"set":{${set}},${fields.slice(1)}` : fields;
    const result = await this.protocol.commits.send(item).catch((error: SojournError) => {
      const [largest] = patch.set.toSorted(([, a], [, b]) => b.length - a.length);
      if (error.code !== "too_large" || !largest) throw error;
      throw new SojournError(413, "too_large", `${JSON.stringify(largest[0])} does not fit: ${error.detail}`);
    });
    const { outcome, reason, cookie } = result;
    this.view = result;
    this.lastIntent = change.intent;
    if (cookie.action !== "keep") this.cookie = cookie;
    if (outcome === "saved" || (outcome === "dropped" && !change.authMethods)) return outcome === "saved";
    if (reason === "ended" || reason === "replaced") throw loginRequired("the session ended during this request");
    throw errorOf({ status: 403, code: reason, detail: `the login was refused: ${reason}` });
  }
}
