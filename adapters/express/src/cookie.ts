import type { TLSSocket } from "node:tls";
import { serialize } from "cookie";
import type { Request } from "express";
import { messageOf } from "./errors";
import { type CookieOptions, checkUsage, type SojournOptions } from "./options";

/** `req.session.cookie`. Its own properties are what an application can change for one session. */
export class Cookie {
  /** The cookie's whole lifetime in milliseconds, or null if it ends with the browser. */
  originalMaxAge: number | null = null;
  domain: string | undefined;
  path: string;
  httpOnly: boolean;
  secure: boolean | undefined;
  sameSite: boolean | "lax" | "strict" | "none" | undefined;
  partitioned: boolean | undefined;
  priority: "low" | "medium" | "high" | undefined;
  #endsAt = 0;

  constructor(options: CookieOptions, overTls: boolean) {
    this.domain = options.domain;
    this.path = options.path ?? "/";
    this.httpOnly = options.httpOnly ?? true;
    this.secure = (options.secure ?? "auto") === "auto" ? overTls : Boolean(options.secure);
    this.sameSite = options.sameSite !== "auto" ? options.sameSite : overTls ? "none" : "lax";
    this.partitioned = options.partitioned;
    this.priority = options.priority;
    this.maxAge = options.maxAge ?? options.expires;
  }

  /** The milliseconds that are left. */
  get maxAge(): number | null {
    return this.originalMaxAge === null ? null : this.#endsAt - Date.now();
  }

  set maxAge(value: number | Date | false | null | undefined) {
    const now = Date.now();
    const ms = value instanceof Date ? value.getTime() - now : value;
    checkUsage(
      ms === null || ms === undefined || ms === false || Number.isFinite(ms),
      "cookie.maxAge must be a number.",
    );
    this.originalMaxAge = typeof ms === "number" ? ms : null;
    this.#endsAt = now + (this.originalMaxAge ?? 0);
  }

  get expires(): Date | null {
    return this.originalMaxAge === null ? null : new Date(this.#endsAt);
  }

  set expires(value: Date | false | null | undefined) {
    this.maxAge = value;
  }

  /** Sets the time that is left, and keeps the lifetime. */
  endAt(time: number): void {
    this.#endsAt = time;
  }

  copy(): Cookie {
    return Object.assign(new Cookie({ maxAge: this.originalMaxAge }, false), this);
  }

  toJSON(): object {
    return { ...this, expires: this.expires };
  }
}

/** Returns the settings in which a cookie differs from the configured one, if there are any. */
export function differences(cookie: Cookie, configured: Cookie): Partial<Cookie> | undefined {
  const changed = (Object.keys(configured) as (keyof Cookie)[]).filter(
    (setting) => cookie[setting] !== configured[setting],
  );
  return changed.length > 0 ? Object.fromEntries(changed.map((setting) => [setting, cookie[setting]])) : undefined;
}

const LONGEST_COOKIE_MS = 400 * 86_400_000;

/** The application's cookie settings, and the two headers. */
export class Cookies {
  readonly #name: string;

  constructor(private readonly options: SojournOptions) {
    this.#name = options.name || options.key || "connect.sid";
    const { cookie = {} } = options;
    checkUsage(["object", "function"].includes(typeof cookie), "the option cookie must be an object or a function.");
    const sample = new Cookie(typeof cookie === "function" ? {} : cookie, true);
    try {
      this.header("", sample, null);
    } catch (error) {
      checkUsage(false, `the options name and cookie give no valid cookie: ${messageOf(error)}.`);
    }
  }

  /** Returns the cookie that the options give. Without a request, an option that is a function gives the defaults. */
  configured(req: Request | undefined): Cookie {
    const { cookie = {} } = this.options;
    if (!req) return new Cookie(typeof cookie === "function" ? {} : cookie, false);
    return new Cookie(typeof cookie === "function" ? cookie(req) : cookie, this.overTls(req));
  }

  /** Applies a session's stored settings, except invalid ones, because an import may have stored anything. */
  restore(cookie: Cookie, stored: unknown): void {
    for (const [setting, value] of Object.entries(stored ?? {})) {
      const isLifetime = value === null || (typeof value === "number" && value > 0);
      if (!Object.hasOwn(cookie, setting) || (setting === "originalMaxAge" && !isLifetime)) continue;
      try {
        this.header("", Object.assign(cookie.copy(), { [setting]: value }), null);
        Reflect.set(cookie, setting, value);
      } catch {}
    }
  }

  overTls(req: Request): boolean {
    const { proxy } = this.options;
    if ((req.socket as TLSSocket | undefined)?.encrypted) return true;
    if (proxy === undefined) return req.secure === true;
    return proxy && /^\s*https\s*(,|$)/i.test(String(req.headers["x-forwarded-proto"]));
  }

  /** Returns each value of the cookie. Cookie parsers keep only the first of a name. */
  values(req: Pick<Request, "headers">): string[] {
    return (req.headers.cookie?.split(";") ?? []).flatMap((pair) => {
      const equals = pair.indexOf("=");
      return equals > 0 && pair.slice(0, equals).trim() === this.#name ? pair.slice(equals + 1).trim() : [];
    });
  }

  /** Returns a Set-Cookie header. With a lifetime of null the cookie ends with the browser. */
  header(token: string, cookie: Cookie, lifetimeMs: number | null): string {
    const endsAt = token ? Date.now() + Math.min(lifetimeMs ?? 0, LONGEST_COOKIE_MS) : 0;
    const expires = lifetimeMs === null ? undefined : new Date(endsAt);
    return serialize(this.#name, token, { ...cookie, maxAge: undefined, expires, encode: String });
  }
}
