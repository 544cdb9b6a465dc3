import type { Client } from "./client";
import { asSojournError } from "./errors";
import type { MoveFrom, SojournOptions } from "./options";

/** No policy allows more. */
const LONGEST_SECONDS = 400 * 86_400;

export interface Health {
  /** False if Sojourn does not answer, refuses the key, or does not know the policy, or if no user could be moved. */
  ok: boolean;
  error?: string;
  /** Says that the policy ends sessions sooner than the application asks. */
  warning?: string;
}

interface Granted {
  idleTimeoutSeconds: number;
  warning?: string;
}

/** The lifetime that the application asks for, and the timeout that a policy grants for it. */
export class Lifetimes {
  constructor(
    private readonly client: Client,
    private readonly options: SojournOptions,
  ) {}

  /** Returns the idle timeout for a cookie's `maxAge`. With a store of connect-redis, that store's `ttl` counts too. */
  seconds(maxAge: number | null, session: object = { cookie: {} }): number | undefined {
    const { store, moveFrom } = this.options;
    const { ttl = moveFrom && 86_400, disableTTL } = (moveFrom ?? store ?? {}) as Partial<MoveFrom>;
    let seconds = maxAge === null ? (disableTTL ? LONGEST_SECONDS : ttl) : maxAge / 1000;
    if (typeof ttl === "function") seconds = ttl(session as never);
    return typeof seconds === "number" && seconds > 0 ? Math.min(Math.ceil(seconds), LONGEST_SECONDS) : undefined;
  }

  granted(policy: string | undefined, seconds?: number): Promise<Granted> {
    const query = new URLSearchParams({ ...(policy && { policy }), ...(seconds && { seconds: String(seconds) }) });
    return this.client.call({ method: "GET", path: `/v1/browser/lifetime?${query}` });
  }

  /** A policy or a cookie that a function chooses cannot be checked here. A request that uses it logs the warning. */
  async health(): Promise<Health> {
    const { policy, cookie } = this.options;
    const maxAge = typeof cookie === "object" ? (cookie.maxAge ?? null) : null;
    try {
      const fixed = typeof policy !== "function";
      const { warning } = await (fixed ? this.granted(policy, this.seconds(maxAge)) : this.granted(undefined));
      return { ok: true, ...(warning && { warning }) };
    } catch (error) {
      return { ok: false, error: asSojournError(error).detail };
    }
  }
}
