import type { Request } from "express";
import { SojournError } from "./errors";
import { type Callback, REFUSALS } from "./queue";
import type { Visit } from "./visit";

type Method = (this: Request, ...args: unknown[]) => unknown;
type Call = (...args: unknown[]) => unknown;
/** Calls one of Passport's methods, and tells the visit about the call. `wrapper` is the function that was called. */
type Interceptor = (visit: Visit, call: Call, args: unknown[], wrapper: Method) => unknown;

function logIn(visit: Visit, call: Call, args: unknown[], wrapper: Method): unknown {
  if ((args[1] as { session?: boolean } | undefined)?.session === false) return call(...args);
  // Each frame is costly, and two are enough when Passport itself is the caller.
  const strategy = succeedingStrategy(wrapper, 2) || succeedingStrategy(wrapper, Infinity);
  visit.pendingIntent = strategy === undefined ? undefined : "login";
  if (!/passport-remember-?me/i.test(strategy ?? "")) return call(...args);
  visit.description = { rememberedAt: null, ...visit.description };
  const done = asGuestIfRefused(visit.req, args.at(-1) as Callback);
  // Before release 0.6, Passport does not save the session itself.
  return call(...args.slice(0, -1), (error?: Error) => (error ? done(error) : visit.save(done)));
}

function logOut(visit: Visit, call: Call, args: unknown[]): unknown {
  visit.pendingIntent = "logout";
  return call(...args);
}

/**
 * Returns a request's properties that intercept Passport's methods. `req.session` alone cannot tell a second login as
 * the same user from a change of id, and cannot show a logout when it holds no user.
 */
export function passportProperties(visitOf: (req: Request) => Visit): PropertyDescriptorMap {
  // Passport assigns `req.logIn` to itself in each of its middlewares, so a wrapper must not be wrapped again.
  const wrappers = new WeakMap<Method, Method>();
  const wrap = (method: Method, intercept: Interceptor): Method => {
    const wrapper: Method = function (...args) {
      const call = method.bind(this);
      // An application's own function of that name may be called without its request.
      const usesPassport = this && ("_passport" in this || "_sessionManager" in this);
      return usesPassport ? intercept(visitOf(this), call, args, wrapper) : call(...args);
    };
    wrappers.set(method, wrapper).set(wrapper, wrapper);
    return wrapper;
  };
  const properties = Object.entries({ logIn, login: logIn, logOut, logout: logOut }).map(([name, intercept]) => {
    const assigned = Symbol(name);
    const property = {
      configurable: true,
      get(this: Record<symbol, Method>): Method | undefined {
        // Before release 0.5, Passport puts its methods on the prototype.
        const method: Method | undefined = this[assigned] ?? Object.getPrototypeOf(this)[name];
        return typeof method === "function" ? (wrappers.get(method) ?? wrap(method, intercept)) : method;
      },
      set(this: Record<symbol, Method>, method: Method): void {
        this[assigned] = method;
      },
    };
    return [name, property];
  });
  return Object.fromEntries(properties);
}

/**
 * Tells a login with credentials from `req.login(req.user)`, which must not bring a revoked session back. Passport
 * leaves no mark on the request when a strategy succeeds, so the call stack is the only evidence. Without it,
 * the same user gets only a change of id. Returns the stack's line that names the strategy.
 */
function succeedingStrategy(callee: Method, frames: number): string | undefined {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = frames;
  const trace = { stack: "" };
  Error.captureStackTrace(trace, callee);
  Error.stackTraceLimit = stackTraceLimit;
  return /\bstrategy\.success\b.*\n?(.*)/.exec(String(trace.stack))?.[1];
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
