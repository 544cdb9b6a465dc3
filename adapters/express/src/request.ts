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
      const watched = (method: keyof SessionManager, intent: "login" | "logout"): PropertyDescriptor => ({
        value: (...args: unknown[]) => {
          this[VISIT].announced = intent;
          return manager[method](...args);
        },
      });
      return Object.create(manager, { logIn: watched("logIn", "login"), logOut: watched("logOut", "logout") });
    },
    set(this: Attached, manager: SessionManager): void {
      this[PASSPORT] = manager;
    },
  },
};

export function attach(req: Request, visit: Visit): void {
  Object.assign(req, { [VISIT]: visit, [PASSPORT]: (req as Attached)._sessionManager });
  Object.defineProperties(req, PROPERTIES);
}

export function visitOf(req: Request): Visit {
  demand(VISIT in req, "this request has not been through app.use(sojourn(...)).");
  return (req as Attached)[VISIT];
}
