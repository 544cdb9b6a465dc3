import type { Request, RequestHandler } from "express";
import { Namespace } from "./attributes";
import { Batcher, MAX_ITEMS } from "./batch";
import type { Protocol } from "./browser";
import { Client } from "./client";
import { commitWith } from "./commit";
import { Cookies } from "./cookie";
import { loginRequired } from "./errors";
import { demand, type SojournOptions, warnOnce } from "./options";
import { attach, visitOf } from "./request";
import type { Session } from "./session";
import { UserField } from "./user";
import { type Context, Visit } from "./visit";

export type { Cookie } from "./cookie";
export { type Device, devices, logoutDevice, logoutEverywhere, logoutOthers } from "./devices";
export { SojournError } from "./errors";
export type { CookieOptions, SojournOptions } from "./options";
export type { Session } from "./session";

/** The application's values. Declare them with `declare module "sojourn-express" { interface SessionData { … } }`. */
// biome-ignore lint/suspicious/noEmptyInterface: applications add the fields
export interface SessionData {}

declare global {
  namespace Express {
    interface Request {
      session: Session & Partial<SessionData>;
      /** The same as `req.session.id`. */
      readonly sessionID: string;
    }
  }
}

/** Returns the middleware that takes express-session's place. It throws at once if a setting is missing or wrong. */
export function sojourn(options: SojournOptions): RequestHandler {
  const context = contextOf(options ?? {});

  return function sojourn(req, res, next): unknown {
    const visit = req.session ? undefined : new Visit(context, req);
    const path = visit?.configured.path ?? "/";
    // Outside the cookie's path the browser sends no cookie, and a new one would overwrite the one that it holds.
    if (!visit || (path !== "/" && !(req.originalUrl ?? req.url).startsWith(path))) return next();
    attach(req, visit);
    commitWith(res, visit);
    return visit.open(next);
  };
}

/**
 * Records that the logged-in user has passed a second factor, such as "otp", and saves `req.session` under a new token.
 * Without a user, or if the session has ended, it rejects with the status 401 and drops the unsaved values.
 */
export async function recordSecondFactor(req: Request, method: string): Promise<void> {
  const visit = visitOf(req);
  await visit.queue.run(async () => {
    if (!visit.context.user.read(req.session)) throw loginRequired("no user is logged in");
    await visit.plan(false, [method])?.();
  }, true);
}

function contextOf(options: SojournOptions): Context {
  const { namespace = "express", unset = "keep", log = console.error } = options;
  const { pipelining = MAX_ITEMS, sharedLogin = false, eventAttributes = "none" } = options;
  const client = new Client(options);
  demand(/^[\w.-]+$/.test(namespace), "the option namespace must be letters, digits, dots, dashes or underscores.");
  demand(unset === "keep" || unset === "destroy", 'the option unset must be "destroy" or "keep".');
  demand(typeof log === "function", "the option log must be a function.");
  demand(Number.isInteger(pipelining) && pipelining > 0, "the option pipelining must be a positive whole number.");
  demand(typeof sharedLogin === "boolean", "the option sharedLogin must be true or false.");
  demand(/^(none|final|all)$/.test(eventAttributes), "the option eventAttributes must be none, final or all.");
  const warn = warnOnce(log);
  if (options.store) warn("the option store is ignored, and the sessions in it are not read");
  if (options.fromUserId && !sharedLogin) warn("the option fromUserId is ignored unless you set sharedLogin: true");
  const maxItems = Math.min(pipelining, MAX_ITEMS);
  const protocol: Protocol = {
    reads: new Batcher(client, { method: "POST", path: "/v1/browser/read" }, maxItems),
    commits: new Batcher(client, { method: "POST", path: "/v1/browser/commit", repeats: true }, maxItems),
    settings: { namespace, sharedLogin, eventAttributes },
  };
  const [cookies, user] = [new Cookies(options), new UserField(options)];
  return { options, client, protocol, cookies, namespace: new Namespace(namespace), user, log, warn };
}
