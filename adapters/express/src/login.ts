import type { Upstream } from "./identity";

/** What Sojourn cannot see of a login in `req.session`. */
export interface LoginDescription {
  /** The logged-in user is about to act as another. Revoking or locking either ends the session. */
  impersonation?: boolean;
  /** The login rests on a remember-me cookie that was issued then. Give null if that time is unknown. */
  rememberedAt?: Date | null;
  /** How long the application's remember-me cookies last, if that is more than 30 days. */
  rememberSeconds?: number;
  upstream?: Upstream;
  /** Such as `["pwd"]`. */
  authMethods?: string[];
}

/** Any revocation that Sojourn remembers refuses a login of this time. */
export const UNKNOWN_TIME = new Date(0);
