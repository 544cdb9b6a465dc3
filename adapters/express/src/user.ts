import { isAsyncFunction } from "node:util/types";
import type { Request } from "express";
import type { View } from "./browser";
import { messageOf, SojournError } from "./errors";
import { certainId, likelyId, type Upstream, upstreamOf } from "./identity";
import { checkUsage, type SojournOptions } from "./options";

type Tree = Record<string, unknown>;

const PASSPORT_PATH = "passport.user";
/** A text under such a name is a credential, unless it is JSON that names a user, as keycloak-connect's is. */
const SECRET_NAME = /(token|secret|password|jwt|apikey)$/i;

/** The place in `req.session` where the application keeps its logged-in user, and how that maps to a `userId`. */
export class UserField {
  readonly #path: string | false;
  readonly #names: string[];
  readonly #toUserId: ((user: unknown) => unknown) | undefined;
  readonly #fromUserId: (userId: string) => unknown;

  constructor({ userPath = PASSPORT_PATH, toUserId, fromUserId = String }: SojournOptions) {
    const valid = userPath === false || (typeof userPath === "string" && /^[^.]+(\.[^.]+)*$/.test(userPath));
    checkUsage(valid, "the option userPath must look like userId or passport.user, or be false.");
    for (const [name, hook = String] of Object.entries({ toUserId, fromUserId })) {
      checkUsage(
        typeof hook === "function" && !isAsyncFunction(hook),
        `the option ${name} must be a function, not async.`,
      );
    }
    this.#path = userPath;
    this.#names = userPath ? userPath.split(".") : [];
    this.#toUserId = toUserId;
    this.#fromUserId = fromUserId;
  }

  /** The name of the value in `req.session` that holds the user. */
  get topName(): string | undefined {
    return this.#names[0];
  }

  /**
   * Returns the user whom `req.session` names. `loggedIn` is the `userId` of the login that the session already has.
   * That id was settled when the login was made, so the stored user only has to match it.
   */
  read(session: object | undefined, loggedIn?: string): string | undefined {
    const user = this.#value(session);
    if (user === undefined) return undefined;
    if (!this.#toUserId && likelyId(user) === loggedIn) return loggedIn;
    const id = this.#toUserId ? this.#toUserId(user) : this.#defaultId(user);
    if ((typeof id === "string" && id !== "") || Number.isFinite(id)) return String(id);
    throw this.#unusable("has no id");
  }

  upstream(session: object): Upstream | undefined {
    return upstreamOf(this.#value(session));
  }

  /** Removes a user from `req.session` unless Sojourn's view has the same one. Returns whose login is left. */
  verify(session: object, view: View): "own" | "shared" | undefined {
    const userId = view.state === "user" ? view.session?.userId : undefined;
    const { topName } = this;
    if (!topName) return undefined;
    let mayBuild = userId !== undefined && view.shared;
    try {
      const stored = this.read(session, userId);
      if (stored && stored === userId) return "own";
      if (!stored && !mayBuild) return undefined;
    } catch {
      mayBuild = false; // An unreadable login may have had fewer rights than a rebuilt one would.
    }
    const top = (session as Tree)[topName];
    if (this.#names.length > 1 && top && (typeof top !== "object" || "$json" in top)) mayBuild = false;
    // With the path user.name, an application may well test only for `user`.
    delete (session as Tree)[topName];
    if (!userId || !mayBuild) return undefined;
    const user = this.#fromUserId(userId);
    checkUsage(!(user instanceof Promise), "fromUserId must return the value itself, not a promise.");
    const built = this.#names.reduceRight((child, name) => ({ [name]: child }), user);
    Object.assign(session, built);
    checkUsage(this.read(session, userId) === userId, "toUserId must give back the id that fromUserId got.");
    return "shared";
  }

  /** When `deserializeUser` does not know the user, Passport removes the user and never sets `req.user`. */
  unknownToPassport(req: Request): boolean {
    const fields = req as unknown as Tree;
    const neverSet = fields[String(fields._userProperty ?? "user")] === undefined;
    return this.#path === PASSPORT_PATH && neverSet && this.#value(req.session) === undefined;
  }

  #value(session: object | undefined): unknown {
    const user = this.#names.reduce<unknown>((parent, name) => (parent as Tree | undefined)?.[name], session);
    if (!this.#path || (!user && user !== 0)) return undefined;
    // The round trip gives the same value in the request that logs in and in later ones.
    return typeof user === "object" ? JSON.parse(JSON.stringify(user)) : user;
  }

  #defaultId(user: unknown): string {
    try {
      const id = certainId(user);
      if (id === user && SECRET_NAME.test(String(this.#path))) throw new Error("is not an id, and may hold a secret");
      return id;
    } catch (reason) {
      throw this.#unusable(messageOf(reason));
    }
  }

  #unusable(reason: string): SojournError {
    return new SojournError(500, "invalid_value", `req.session.${this.#path} ${reason}; set the option toUserId`);
  }
}
