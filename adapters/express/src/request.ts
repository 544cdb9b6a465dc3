import type { Request } from "express";
import { demand } from "./options";
import { passportProperties } from "./passport";
import { type SessionStore, storeFor } from "./store";
import type { Visit } from "./visit";

const VISIT = Symbol("sojourn");
const STORE = Symbol("store");
const PASSPORT = passportProperties(visitOf);

type Attached = Request & { [VISIT]: Visit; [STORE]: SessionStore };

const PROPERTIES: PropertyDescriptorMap = {
  sessionStore: {
    configurable: true,
    get(this: Attached): SessionStore {
      return storeFor(this[VISIT], this[STORE]);
    },
    set(this: Attached, store: SessionStore): void {
      this[STORE] = store;
    },
  },
  sessionID: {
    configurable: true,
    get(this: Attached): string {
      return this[VISIT].id;
    },
    set(): void {}, // Sojourn makes the ids.
  },
  ...PASSPORT,
};

export function attach(req: Request, visit: Visit, store: SessionStore): void {
  const earlier = Object.keys(PASSPORT).filter((name) => Object.hasOwn(req, name));
  const methods = Object.fromEntries(earlier.map((name) => [name, Reflect.get(req, name)]));
  Object.assign(Object.defineProperties(req, PROPERTIES), methods, { [VISIT]: visit, [STORE]: store });
}

export function findVisit(req: object): Visit | undefined {
  return (req as Partial<Attached>)[VISIT];
}

export function visitOf(req: Request): Visit {
  const visit = findVisit(req);
  demand(visit, "this request has not been through app.use(sojourn(...)), or the tests are on the memory store.");
  return visit;
}
