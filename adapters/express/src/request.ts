import { promisify } from "node:util";
import type { Request } from "express";
import { checkUsage } from "./options";
import { passportProperties } from "./passport";
import type { Callback } from "./queue";
import type { SessionStore } from "./session";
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

/** Returns the store as one request sees it, which also finds a visitor by an id that only their session holds. */
function storeFor(visit: Visit, store: SessionStore): SessionStore {
  const names = ["get", "set", "destroy", "touch"] as const;
  const methods = names.map((name) => {
    const value = (id: string, ...rest: unknown[]): unknown => {
      if (name === "set" && id === visit.id && rest[0] === visit.req.session) {
        return typeof rest[1] === "function" ? visit.save(rest[1] as Callback) : promisify(visit.save).call(visit);
      }
      return Reflect.apply(store[name], store, [(id === visit.id && visit.storedId) || id, ...rest]);
    };
    return [name, { value, writable: true }];
  });
  return Object.create(store, Object.fromEntries(methods));
}

export function attach(req: Request, visit: Visit, store: SessionStore): void {
  const earlier = Object.keys(PASSPORT).filter((name) => Object.hasOwn(req, name));
  const methods = Object.fromEntries(earlier.map((name) => [name, Reflect.get(req, name)]));
  Object.defineProperties(req, PROPERTIES);
  Object.assign(req, methods, { [VISIT]: visit, [STORE]: store });
}

export function findVisit(req: object): Visit | undefined {
  return (req as Partial<Attached>)[VISIT];
}

export function visitOf(req: Request): Visit {
  const visit = findVisit(req);
  checkUsage(visit, "this request has not been through app.use(sojourn(...)), or the tests are on the memory store.");
  return visit;
}
