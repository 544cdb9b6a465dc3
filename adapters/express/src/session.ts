import type { EventEmitter } from "node:events";
import type { Request } from "express";
import type { Cookie } from "./cookie";
import type { Callback } from "./queue";

export type Done<T = undefined> = (error: Error | null, result?: T) => void;
// biome-ignore lint/suspicious/noExplicitAny: the application chooses the values
export type Values = Record<string, any>;

/** express-session's store, for code that reaches a session by its `req.sessionID`. */
export interface SessionStore extends EventEmitter {
  get(id: string, done: Done<Values | null>): void;
  /** Changes a live session. Removing its user ends it. It makes no session, and logs nobody in. */
  set(id: string, values: Values, done?: Done): void;
  destroy(id: string, done?: Done): void;
  touch(id: string, values: Values, done?: Done): void;
  /** Gives the request an empty session, also after `destroy()`. */
  generate(req: Request): void;
  regenerate(req: Request, done: Done): void;
}

/** What `req.session` asks of the request that it belongs to. */
export interface SessionOwner {
  readonly id: string;
  regenerate(callback?: Callback): void;
  save(callback?: Callback): void;
  reload(callback?: Callback): void;
  destroy(callback?: Callback): void;
}

/** `req.session`, with express-session's methods. Its own properties are the application's values. */
export class Session {
  readonly #owner: SessionOwner;

  constructor(
    owner: SessionOwner,
    public cookie: Cookie,
  ) {
    this.#owner = owner;
  }

  /** A name for the session. It is not the cookie's token. */
  get id(): string {
    return this.#owner.id;
  }

  /** Empties `req.session`. The next save replaces the old session and its token. */
  regenerate(callback?: Callback): this {
    this.#owner.regenerate(callback);
    return this;
  }

  /** Writes what has changed now, rather than with the response. */
  save(callback?: Callback): this {
    this.#owner.save(callback);
    return this;
  }

  /** Reads the session again, into a new `req.session`. It fails if the session has ended. */
  reload(callback?: Callback): this {
    this.#owner.reload(callback);
    return this;
  }

  /** Logs out, and removes `req.session`. */
  destroy(callback?: Callback): this {
    this.#owner.destroy(callback);
    return this;
  }

  /** Restarts `cookie.maxAge`. The request's read has already extended the session. */
  touch(): this {
    return this.resetMaxAge();
  }

  resetMaxAge(): this {
    this.cookie.maxAge = this.cookie.originalMaxAge;
    return this;
  }
}
