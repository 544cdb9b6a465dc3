import type { Request } from "express";
import { demand } from "./options";
import type { Visit } from "./visit";

const VISIT = Symbol("sojourn");
const PASSPORT = Symbol("Passport's session manager");

type SessionManager = Record<"logIn" | "logOut", (...args: unknown[]) => unknown>;
type Attached = Request & { [VISIT]: Visit; [PASSPORT]?: SessionManager; _sessionManager?: SessionManager };

const PROPERTIES: PropertyDescriptorMap = {
  sessionID: {
    configurable: true,
    get(this: Attached): string {
      return this[VISIT].id;
    },
    set(): void {}, // Sojourn makes the ids.
  },
  // Passport's req.login and req.logout go through this object. `req.session` alone cannot tell a second login
  // as the same user from a change of id, nor show a logout when it holds no user.
  _sessionManager: {
    configurable: true,
    get(this: Attached): SessionManager | undefined {
      const manager = this[PASSPORT];
      if (!manager) return undefined;
      const watched = (method: keyof SessionManager, intent: () => Visit["announced"]): PropertyDescriptor => ({
        value: (...args: unknown[]) => {
          this[VISIT].announced = intent();
          return manager[method](...args);
        },
      });
      const logIn = watched("logIn", () => (calledByStrategy() ? "login" : undefined));
      return Object.create(manager, { logIn, logOut: watched("logOut", () => "logout") });
    },
    set(this: Attached, manager: SessionManager): void {
      this[PASSPORT] = manager;
    },
  },
};

/**
 * Tells a login with credentials from `req.login(req.user)`, which must not bring a revoked session back. Passport
 * leaves no mark on the request when a strategy succeeds, so the call stack is the only evidence. Without it, the same
 * user gets only a change of id.
 */
function calledByStrategy(): boolean {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = Number.POSITIVE_INFINITY;
  const error = new Error();
  Error.stackTraceLimit = stackTraceLimit;
  return /\bstrategy\.success\b/.test(String(error.stack));
}

export function attach(req: Request, visit: Visit): void {
  Object.assign(req, { [VISIT]: visit, [PASSPORT]: (req as Attached)._sessionManager });
  Object.defineProperties(req, PROPERTIES);
}

export function visitOf(req: Request): Visit {
  demand(VISIT in req, "this request has not been through app.use(sojourn(...)).");
  return (req as Attached)[VISIT];
}
