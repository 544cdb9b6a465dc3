import type { ConnectionOptions } from "node:tls";
import type { Request } from "express";

/** express-session's cookie options. */
export interface CookieOptions {
  /** Milliseconds. It is also the session's idle timeout, as far as the policy allows. */
  maxAge?: number | null | undefined;
  expires?: Date | null | undefined;
  domain?: string | undefined;
  path?: string | undefined;
  httpOnly?: boolean | undefined;
  /** The default is "auto": Secure over HTTPS. */
  secure?: boolean | "auto" | undefined;
  sameSite?: boolean | "lax" | "strict" | "none" | "auto" | undefined;
  partitioned?: boolean | undefined;
  priority?: "low" | "medium" | "high" | undefined;
}

/** connect-redis's `RedisStore`, or the options that it was made with. */
export interface MoveFrom {
  /** A client of node-redis 4 or later, or of ioredis. */
  client: unknown;
  prefix?: string;
  serializer?: { parse(text: string): unknown; stringify(session: never): string };
  ttl?: number | ((session: never) => number);
  disableTTL?: boolean;
  disableTouch?: boolean;
}

export interface SojournOptions {
  /** The API's address, such as `http://sojourn:8080`. */
  url: string | URL | undefined;
  apiKey?: string | undefined;
  /** A file that holds the key, in place of `apiKey`. It may change while the application runs. */
  apiKeyFile?: string | undefined;
  /** `ca`, `cert`, `key` and the other options of `tls.connect`, for an `https:` URL. */
  tls?: ConnectionOptions | undefined;
  /** Milliseconds for one call with its repeats. The default is 5,000. */
  timeout?: number | undefined;
  /** The policy of new sessions. A function gets the request that makes one. */
  policy?: string | ((req: Request) => string | undefined) | undefined;
  /** `req.session.cart` is stored as `<namespace>:cart`. The default is `express`. */
  namespace?: string | undefined;
  /** Where in `req.session` the logged-in user is, or false if nobody logs in. Only Passport's is found without it. */
  userPath?: string | false | undefined;
  /** Turns the value at `userPath`, as JSON gives it back, into Sojourn's `userId`. */
  // biome-ignore lint/suspicious/noExplicitAny: the application chooses the type
  toUserId?: ((user: any) => string) | undefined;
  /** Accepts a user whom another application of the realm logged in. The default is false. */
  sharedLogin?: boolean | undefined;
  /** Makes the value at `userPath` for a user whom another application logged in. */
  fromUserId?: ((userId: string) => unknown) | undefined;
  /** True for a request that is no activity, such as a poll. It leaves the idle deadline where it is. */
  passive?: ((req: Request) => boolean) | undefined;
  /** The store that sessions move over from. It needs `secret`. */
  moveFrom?: MoveFrom | undefined;
  /** Signs the cookie and `req.sessionID`, for libraries that read either. It is true beside `secret` and `store`. */
  signCookie?: boolean | undefined;
  /** Which events hold the session's values: none (the default), the one that ends it, or all. */
  eventAttributes?: "none" | "final" | "all" | undefined;
  /** Gets warnings, and failures that no error handler sees. The default is `console.error`. */
  log?: ((message: string) => void) | undefined;

  /** The cookie's name. The default is `connect.sid`. */
  name?: string | undefined;
  /** express-session's older word for `name`. */
  key?: string | undefined;
  cookie?: CookieOptions | ((req: Request) => CookieOptions) | undefined;
  proxy?: boolean | undefined;
  rolling?: boolean | undefined;
  unset?: "destroy" | "keep" | undefined;
  /** As in express-session it is true by default, but only beside `secret`. */
  saveUninitialized?: boolean | undefined;
  /** A store that libraries hold. Its methods are replaced by ones that reach Sojourn's sessions. */
  store?: unknown;
  /** It verifies the cookies of sessions that were moved over. */
  secret?: unknown;

  // These have no effect.
  resave?: boolean | undefined;
  genid?: unknown;
}

/** Options with a `secret` were written for express-session, and so get its default. */
export function savesUninitialized({ saveUninitialized, secret }: SojournOptions): boolean {
  return saveUninitialized ?? secret !== undefined;
}

/** A library that holds the store expects express-session's cookie, and ids that are secret. */
export function signsCookie({ signCookie, secret, store }: SojournOptions): boolean {
  return signCookie ?? Boolean(secret && (store as { get?: unknown } | undefined)?.get);
}

/** Throws a TypeError with the sentence if an option or an argument is wrong. */
export function checkUsage(condition: unknown, sentence: string): asserts condition {
  if (!condition) throw new TypeError(`sojourn: ${sentence}`);
}

/** Returns a function that logs each distinct warning once. */
export function warnOnce(log: (message: string) => void): (warning: string) => void {
  const said = new Set<string>();
  return (warning) => {
    if (!said.has(warning)) log(`sojourn: ${warning}`);
    said.add(warning);
  };
}
