import { setTimeout as sleep } from "node:timers/promises";
import type { Request, RequestHandler } from "express";
import { type Context, contextOf } from "./context";
import { useDictionaryMode } from "./dictionary";
import { asSojournError, loginRequired } from "./errors";
import type { Health } from "./lifetime";
import type { LoginDescription } from "./login";
import { inMemory, MEMORY_URL } from "./memory";
import { checkUsage, type SojournOptions } from "./options";
import { attach, findVisit, visitOf } from "./request";
import { saveBeforeResponse } from "./response";
import type { Session, SessionStore } from "./session";
import { Sockets } from "./sockets";
import { ineffectiveOptions, requireUserPath } from "./startup";
import { storeOf } from "./store";
import { keepSweeping, type MoveReport, sample, sweep } from "./sweep";
import { Visit } from "./visit";

export type { Cookie } from "./cookie";
export { type Device, devices, logoutDevice, logoutEverywhere, logoutOthers, logoutUpstream } from "./devices";
export { SojournError } from "./errors";
export type { Upstream } from "./identity";
export type { CookieOptions, MoveFrom, SojournOptions } from "./options";
export type { Health, LoginDescription, MoveReport, Session, SessionStore };

/** The application's values. Declare them with `declare module "sojourn-express" { interface SessionData { … } }`. */
// biome-ignore lint/suspicious/noEmptyInterface: applications add the fields
export interface SessionData {}

declare global {
  namespace Express {
    interface Request {
      session: Session & Partial<SessionData>;
      /** The same as `req.session.id`. */
      readonly sessionID: string;
      sessionStore: SessionStore;
    }
  }
}

export interface SojournMiddleware extends RequestHandler {
  /** For libraries that take a store. The option `store` gets the same methods. */
  store: SessionStore;
  /** Asks Sojourn whether it serves this application's key, policy and lifetime. It never rejects. */
  health(): Promise<Health>;
  /** With `moveFrom`: sweeps the old store now. */
  finishMove(): Promise<MoveReport>;
}

/** Returns the middleware that takes express-session's place. It throws at once if a setting is missing or wrong. */
export function sojourn(options: SojournOptions): SojournMiddleware {
  if (options?.url === MEMORY_URL) {
    requireUserPath(options);
    const finishMove = async (): Promise<MoveReport> => ({ moved: 0, waiting: 0, failed: 0 });
    return Object.assign(inMemory(options), { health: async () => ({ ok: true }), finishMove });
  }
  const context = contextOf(options ?? {});
  const { move, warn } = context;
  const middleware = middlewareOf(context, requireUserPath(options));
  for (const sentence of ineffectiveOptions(context.options)) warn(sentence);
  const health = healthOf(context);
  void health().then(({ error, warning = error }) => warning && warn(warning));
  if (move) keepSweeping(context, move);
  return Object.assign(middleware, {
    health,
    async finishMove() {
      checkUsage(move, "finishMove needs the option moveFrom.");
      return sweep(context, move);
    },
  });
}

/** The old store is sampled until it has answered once. */
function healthOf(context: Context): () => Promise<Health> {
  const { client, lifetimes, move } = context;
  let sampled: Promise<Health> | undefined;
  return async () => {
    const health = await lifetimes.health();
    if (!move || !health.ok) return health;
    try {
      sampled ??= sample(context, move);
      const silent = sleep(client.timeout, { ok: false, error: "the old store did not answer" }, { ref: false });
      return { ...health, ...(await Promise.race([sampled, silent])) };
    } catch (error) {
      sampled = undefined;
      return { ok: false, error: asSojournError(error).detail };
    }
  };
}

function middlewareOf(context: Context, checkUserPath: () => void): RequestHandler & { store: SessionStore } {
  const store = storeOf(context, context.options.store ?? undefined);
  const sockets = new Sockets(context.protocol.watches, async (req) => {
    const cookies = findVisit(req) ? [] : context.cookies.values(req);
    return cookies.length > 0 ? (await Visit.withoutRequest(context, cookies)).browser : undefined;
  });

  const sojourn: RequestHandler = (req, res, next) => {
    checkUserPath();
    sockets.serve(req);
    const visit = req.session ? undefined : new Visit(context, req);
    const path = visit?.configured.path ?? "/";
    // Outside the cookie's path the browser sends no cookie, and a new one would overwrite the one that it holds.
    if (!visit || (path !== "/" && !(req.originalUrl ?? req.url).startsWith(path))) return next();
    useDictionaryMode(req, "url");
    useDictionaryMode(res, "req");
    attach(req, visit, store);
    saveBeforeResponse(res, visit);
    visit.open((error) => {
      if (!error) sockets.add(req, res, visit.browser);
      next(error);
    });
  };
  return Object.assign(sojourn, { store });
}

/** Says how the request's next login was earned. Call it before the user is set, or before `req.login`. */
export function describeLogin(req: Request, description: LoginDescription): void {
  if (req.session && !findVisit(req)) return; // The tests are on the memory store.
  const { rememberedAt } = description;
  const isTime = rememberedAt instanceof Date && !Number.isNaN(rememberedAt.getTime());
  checkUsage(
    isTime || rememberedAt === null || !("rememberedAt" in description),
    "rememberedAt must be a Date or null.",
  );
  Object.assign(visitOf(req).description, description);
}

/**
 * Records that the logged-in user has passed a second factor, such as "otp", and saves `req.session` under a new token.
 * Without a user, or if the session has ended, it rejects with the status 401 and drops the unsaved values.
 */
export async function recordSecondFactor(req: Request, method: string): Promise<void> {
  const visit = visitOf(req);
  await visit.queue.run(async () => {
    if (!visit.context.user.read(req.session, visit.userId)) throw loginRequired("no user is logged in");
    await visit.plan(false, [method])?.();
  }, true);
}
