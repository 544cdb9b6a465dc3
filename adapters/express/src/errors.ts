/** A failure of the session, with the status that the browser should get. Express reads `status` and `headers`. */
export class SojournError extends Error {
  override readonly name = "SojournError";
  readonly headers: Record<string, string>;

  /** `code` is one of the API's codes, such as `user_locked`, or `invalid_value` or `headers_sent`. */
  constructor(
    readonly status: number,
    readonly code: string,
    readonly detail: string,
  ) {
    super(`sojourn: ${detail}`);
    this.headers = status === 503 ? { "Retry-After": "1" } : {};
  }
}

export function unavailable(cause: string): SojournError {
  return new SojournError(503, "store_unavailable", cause);
}

export function loginRequired(cause: string): SojournError {
  return new SojournError(401, "session_not_found", cause);
}

/** The fields of the API's problem documents that this package reads. */
export interface Problem {
  status: number;
  code: string;
  detail?: string;
}

const STATUS_OF: Record<string, number> = { user_locked: 403, session_limit: 409, too_large: 413 };

export function errorOf({ status, code, detail = code }: Problem): SojournError {
  if (code === "not_found") return unavailable("url does not lead to the API, or the API needs an upgrade to 0.2");
  // A refused API key says nothing about the user, so it counts as an outage too.
  const outage = status >= 500 || ["rate_limited", "unauthorized", "forbidden"].includes(code);
  if (outage) return unavailable(`the API answered ${status} ${code}: ${detail}`);
  return new SojournError(STATUS_OF[code] ?? 500, code, detail);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || String((error as NodeJS.ErrnoException).code) : String(error);
}

/** Wraps what an application's hook threw. */
export function asSojournError(error: unknown): SojournError {
  if (error instanceof SojournError) return error;
  return new SojournError(500, "invalid_value", messageOf(error).replace(/^sojourn: /, ""));
}
