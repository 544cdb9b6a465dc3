import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "undici";
import { errorOf, messageOf, type Problem, unavailable } from "./errors";
import { keySource } from "./key";
import { checkUsage, type SojournOptions } from "./options";

export interface Call {
  method: "GET" | "POST" | "PATCH" | "DELETE";
  path: string;
  body?: string;
  /** Whether the call is sent again after a 503. A list of reads is not, because that would add to an overload. */
  repeats?: boolean;
}

type Reply = { status: number; text: string };

const ATTEMPTS = 3;
const PAUSE_MS = 200;

/** Sojourn's HTTP API. Every answer but a success is thrown as a SojournError. */
export class Client {
  readonly timeout: number;
  readonly #key: (fresh?: boolean) => string;
  readonly #prefix: string;
  readonly #pool: Pool;

  constructor(options: SojournOptions) {
    const { timeout = 5000 } = options;
    const url = parseUrl(options.url);
    checkUsage(
      Number.isFinite(timeout) && timeout > 0,
      "the option timeout must be a positive number of milliseconds.",
    );
    this.timeout = timeout;
    this.#key = keySource(options);
    this.#prefix = url.pathname.replace(/\/+$/, "");
    this.#pool = new Pool(url.origin, { connect: { ...options.tls, timeout }, connections: 512 });
  }

  async call<T>(call: Call, deadline = performance.now() + this.timeout): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const key = this.#key();
      const reply = await this.#send(call, key, deadline);
      const lost = reply instanceof Error;
      const worthRepeating = lost
        ? /GET|POST/.test(call.method) // A revocation would miscount what it ended, and a patch undo a newer one.
        : (call.repeats && reply.status >= 502) || (reply.status === 401 && this.#key(true) !== key);
      if (worthRepeating && (await waitToRepeat(attempt, deadline))) continue;
      if (lost) throw unavailable(`the API did not answer: ${messageOf(reply)}`);
      return interpret(reply) as T;
    }
  }

  /** The timer also covers the wait for a connection, which undici's timeouts and its abort signal do not. */
  #send({ method, path, body }: Call, key: string, deadline: number): Promise<Reply | Error> {
    const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
    const controller = new AbortController();
    return new Promise((resolve) => {
      const giveUp = (): void => {
        resolve(new Error("the timeout passed"));
        controller.abort();
      };
      const timer = setTimeout(giveUp, Math.max(1, Math.ceil(deadline - performance.now())));
      this.#pool
        .request({ method, path: this.#prefix + path, headers, body, signal: controller.signal })
        .then(async (answer) => resolve({ status: answer.statusCode, text: await answer.body.text() }))
        .catch(resolve)
        .finally(() => clearTimeout(timer));
    });
  }
}

/** Pauses before another attempt. Returns false at once if the attempts or the time are used up. */
export async function waitToRepeat(attempt: number, deadline: number): Promise<boolean> {
  const pause = (attempt - 1) * PAUSE_MS;
  return attempt < ATTEMPTS && performance.now() + pause + PAUSE_MS < deadline && sleep(pause, true);
}

function interpret({ status, text }: Reply): object {
  let body: Partial<Problem> | undefined;
  try {
    body = status === 204 ? {} : JSON.parse(text);
  } catch {
    // A proxy's error page is reported below.
  }
  if (body && status < 300) return body;
  if (typeof body?.code !== "string") throw unavailable(`something other than the API answered, with status ${status}`);
  throw errorOf({ status, code: body.code, detail: body.detail });
}

function parseUrl(given: SojournOptions["url"]): URL {
  checkUsage(given, "set the option url to the API's address, such as http://127.0.0.1:8080.");
  const url = URL.canParse(String(given)) ? new URL(given) : undefined;
  checkUsage(
    url && /^https?:$/.test(url.protocol),
    "the option url must begin with http:// or https:// and name a host.",
  );
  checkUsage(!url.username && !url.password, "the option url must not hold a user or password; set apiKey.");
  return url;
}
