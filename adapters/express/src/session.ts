import type { Cookie } from "./cookie";
import type { Callback } from "./queue";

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
