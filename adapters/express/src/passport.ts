import type { Request } from "express";
import { SojournError } from "./errors";
import { type Callback, REFUSALS } from "./queue";
import type { Visit } from "./visit";

type Method = (this: Request, ...args: unknown[]) => unknown;
/** Calls one of Passport's methods, and tells the visit of it. */
type Watcher = (visit: Visit, call: (...args: unknown[]) => unknown, args: unknown[]) => unknown;

const logIn: Watcher = (visit, call, args) => {
  if ((args[1] as { session?: boolean } | undefined)?.session === false) return call(...args);
  const strategy = succeedingStrategy();
  visit.announced = strategy === undefined ? undefined : "login";
  if (!/passport-remember-?me/i.test(strategy ?? "")) return call(...args);
  visit.description = { rememberedAt: null, ...visit.description };
  const done = asGuestIfRefused(visit.req, args.at(-1) as Callback);
  // Before release 0.6, Passport does not save the session itself.
  return call(...args.slice(0, -1), (error?: Error) => (error ? done(error) : visit.save(done)));
};

const logOut: Watcher = (visit, call, args) => {
  visit.announced = "logout";
  return call(...args);
};

/**
 * Returns properties for a request that watch Passport's methods. `req.session` alone cannot tell a second login as
 * the same user from a change of id, nor show a logout when it holds no user.
 */
export function passportProperties(visitOf: (req: Request) => Visit): PropertyDescriptorMap {
  const properties = Object.entries({ logIn, login: logIn, logOut, logout: logOut }).map(([name, watch]) => {
    const assigned = Symbol(name);
    const property = {
      configurable: true,
      get(this: Request): Method | undefined {
        // Before release 0.5, Passport puts its methods on the prototype.
        const method = (Reflect.get(this, assigned) ?? Object.getPrototypeOf(this)[name]) as Method | undefined;
        if (typeof method !== "function") return method;
        const call = method.bind(this);
        const usesPassport = (): boolean => "_passport" in this || "_sessionManager" in this;
        return (...args) => (usesPassport() ? watch(visitOf(this), call, args) : call(...args));
      },
      set(this: Request, method: Method): void {
        Reflect.set(this, assigned, method);
      },
    };
    return [name, property];
  });
  return Object.fromEntries(properties);
}

/**
 * Tells a login with credentials from `req.login(req.user)`, which must not bring a revoked session back. Passport
 * leaves no mark on the request when a strategy succeeds, so the call stack is the only evidence. Without it, the same
 * user gets only a change of id. Returns the stack's line that names the strategy.
 */
function succeedingStrategy(): string | undefined {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = Number.POSITIVE_INFINITY;
  const error = new Error();
  Error.stackTraceLimit = stackTraceLimit;
  return /\bstrategy\.success\b.*\n?(.*)/.exec(String(error.stack))?.[1];
}

/** A remember-me strategy runs on every page, so its error would keep the browser from the login page too. */
function asGuestIfRefused(req: Request, done: Callback): Callback {
  return (error) => {
    if (!(error instanceof SojournError && REFUSALS.includes(error.code))) return done(error);
    Reflect.set(req, Reflect.get(req, "_userProperty") ?? "user", undefined);
    // The strategy has just set the next remember-me cookie.
    const cookies = [req.res?.getHeader("Set-Cookie") ?? []].flat().map(String);
    const cleared = cookies
      .pop()
      ?.replace(/=[^;]*/, "=")
      .replace(/; (Max-Age|Expires)=[^;]*/g, "");
    if (cleared) req.res?.setHeader("Set-Cookie", [...cookies, `${cleared}; Max-Age=0`]);
    done();
  };
}
