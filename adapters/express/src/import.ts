import type { Request } from "express";
import { COOKIE_EXPIRES, type Snapshot } from "./attributes";
import { type Change, withValues } from "./browser";
import type { Context } from "./context";
import { type Cookie, differences } from "./cookie";
import { UNKNOWN_TIME } from "./login";
import { type Mirror, parse } from "./mirror";

/** Leaves room, within a session's 64 KiB, for the adapter's own attributes and for a login. */
const MAX_BYTES = 62 * 1024;

/** What a move needs of the request. */
export interface MoveRequest {
  readonly context: Context;
  readonly req: Request;
  readonly hasBrowser: boolean;
  readonly configured: Cookie;
  readonly cookie: Cookie;
  origin(): Pick<Change, "policy" | "client">;
}

/** Returns the request that imports a record with the given values. */
export function importOf(
  visit: MoveRequest,
  id: string,
  mirror: Mirror,
  given: Snapshot,
): { body: string; policy: string | undefined } {
  const { context, configured, req } = visit;
  const { namespace, options, protocol, signer, user } = context;
  const values = new Map(given);
  omitExcess(context, values, new Map());
  const session = parse(values);
  const userId = user.read(session);
  values.set("id", JSON.stringify(id)); // req.sessionID stays what it was.
  const cookie = differences(Object.assign(configured.copy(), { maxAge: mirror.maxAge }), configured);
  if (cookie) values.set("cookie", JSON.stringify(cookie));
  if (options.rolling) values.set(COOKIE_EXPIRES, "0");

  let origin: ReturnType<MoveRequest["origin"]>;
  try {
    Object.assign(req, { session }); // for a function that chooses the policy
    origin = visit.origin();
  } finally {
    Reflect.deleteProperty(req, "session");
  }
  const idleTimeoutSeconds = lifetimeOf(context, mirror);
  // A record does not say when its user logged in, so any revocation refuses it.
  const login = userId && { userId, authenticatedAt: UNKNOWN_TIME, rememberSeconds: idleTimeoutSeconds };
  const fields = {
    token: signer.cookiesOf(id)[0],
    ...origin,
    ...(login && { ...login, upstream: user.upstream(session), label: namespace.label(id) }),
    ...{ namespace: protocol.settings.namespace, eventAttributes: protocol.settings.eventAttributes },
    ...{ idleTimeoutSeconds, lastSeenAt: new Date(lastUse(context, mirror)) },
  };
  return { body: withValues(fields, "attributes", namespace.changes(new Map(), values).set), policy: origin.policy };
}

/** Leaves the largest values out until the rest fit beside those that stay. The user is never left out. */
export function omitExcess(context: Context, values: Map<string, string | undefined>, stored: Snapshot): void {
  const { namespace, user, warn } = context;
  const bySize = [...values].toSorted(([, a], [, b]) => (b?.length ?? 0) - (a?.length ?? 0));
  for (const [name] of bySize.filter(([name, json]) => json && name !== user.topName)) {
    const all = new Map([...stored, ...values].filter((entry): entry is [string, string] => Boolean(entry[1])));
    if (Buffer.byteLength(withValues({}, "set", namespace.changes(new Map(), all).set)) <= MAX_BYTES) return;
    values.delete(name);
    warn(`the value ${JSON.stringify(name)} of a session in the old store is too large to be moved`);
  }
}

/** In seconds. */
export function lifetimeOf({ lifetimes }: Context, { maxAge, record }: Mirror): number | undefined {
  return lifetimes.seconds(maxAge, record.data);
}

/** connect-redis restarts a record's time to live at each use. */
export function lastUse(context: Context, mirror: Mirror): number {
  const { expiresAt } = mirror.record;
  return Math.min(Date.now(), expiresAt - (lifetimeOf(context, mirror) ?? 0) * 1000);
}
