import { isAsyncFunction } from "node:util/types";
import type { Request } from "express";
import type { View } from "./browser";
import { SojournError } from "./errors";
import { demand, type SojournOptions } from "./options";

type Tree = Record<string, unknown>;

const PASSPORT_PATH = "passport.user";
const ID_FIELDS = ["id", "_id", "sub", "nameID", "username", "email"];

/** The place in `req.session` where the application keeps its logged-in user, and how that maps to a `userId`. */
export class UserField {
  readonly #path: string;
  readonly #names: string[];
  readonly #toUserId: (user: unknown) => unknown;
  readonly #fromUserId: (userId: string) => unknown;

  constructor({ userPath = PASSPORT_PATH, toUserId = naturalId, fromUserId = String }: SojournOptions) {
    demand(/^[^.]+(\.[^.]+)*$/.test(userPath), "the option userPath must look like userId or passport.user.");
    for (const [name, hook] of Object.entries({ toUserId, fromUserId })) {
      demand(typeof hook === "function" && !isAsyncFunction(hook), `the option ${name} must be a function, not async.`);
    }
    this.#path = userPath;
    this.#names = userPath.split(".");
    this.#toUserId = toUserId;
    this.#fromUserId = fromUserId;
  }

  /** Returns the user whom `req.session` names. */
  read(session: object | undefined): string | undefined {
    const user = this.#names.reduce<unknown>((parent, name) => (parent as Tree | undefined)?.[name], session);
    if (!user && user !== 0) return undefined;
    // The round trip gives the hook the same value in the request that logs in and in later ones.
    const id = this.#toUserId(typeof user === "object" ? JSON.parse(JSON.stringify(user)) : user);
    if ((typeof id === "string" && id !== "") || typeof id === "number") return String(id);
    throw new SojournError(500, "invalid_value", `req.session.${this.#path} has no id; set the option toUserId`);
  }

  /** Leaves a user in `req.session` only if Sojourn's view bears that user out. Returns whose login it is. */
  show(session: object, view: View): "own" | "shared" | undefined {
    const userId = view.state === "user" ? view.session?.userId : undefined;
    let mayBuild = userId !== undefined && view.shared;
    try {
      const stored = this.read(session);
      if (stored && stored === userId) return "own";
      if (!stored && !mayBuild) return undefined;
    } catch {
      mayBuild = false; // A login that cannot be read may have been worth less than a full one.
    }
    let parent = session as Tree;
    for (const name of this.#names.slice(0, -1)) {
      const usable = typeof parent[name] === "object" && parent[name] !== null && !("$json" in parent[name]);
      if (!usable && parent[name]) mayBuild = false;
      if (!usable) parent[name] = {};
      parent = parent[name] as Tree;
    }
    const name = this.#names.at(-1) as string;
    delete parent[name];
    if (!userId || !mayBuild) return undefined;
    parent[name] = this.#fromUserId(userId);
    demand(!(parent[name] instanceof Promise), "fromUserId must return the value itself, not a promise.");
    demand(this.read(session) === userId, "toUserId must give back the id that fromUserId got.");
    return "shared";
  }

  /** When `deserializeUser` does not know the user, Passport removes the user and never sets `req.user`. */
  unknownToPassport(req: Request): boolean {
    const fields = req as unknown as Tree;
    const neverSet = fields[String(fields._userProperty ?? "user")] === undefined;
    return this.#path === PASSPORT_PATH && neverSet && !this.read(req.session);
  }
}

function naturalId(user: unknown): string {
  if (typeof user !== "object") return user === true ? "" : String(user);
  const ids = ID_FIELDS.map((field) => (user as Tree)[field]);
  return String(ids.find((id) => typeof id === "string" || typeof id === "number") ?? "");
}
