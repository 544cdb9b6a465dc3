import { messageOf, unavailable } from "./errors";
import { checkUsage, type MoveFrom } from "./options";

/** A session as express-session stores it. */
export type OldData = Record<string, unknown> & { cookie: { originalMaxAge?: number | null } };

export interface OldRecord {
  text: string;
  data: OldData;
  /** Infinity if the record never expires. */
  expiresAt: number;
}

/** The result for a key that holds no session. It is also the message for the log. */
export const UNREADABLE = "a key under the prefix cannot be read as a session; check moveFrom's prefix and serializer";

/** What this file uses of node-redis and of ioredis, for one server or a cluster. */
interface Redis {
  eval(script: string, ...rest: unknown[]): Promise<unknown>;
  scanIterator?(options: object): AsyncIterable<string | string[]>;
  masters?: unknown[];
  nodeClient(master: unknown): Promise<Redis>;
  status?: string;
  options?: { keyPrefix?: string };
  nodes?(role: "master"): Redis[];
  scanStream(options: object): AsyncIterable<string[]>;
}

// Scripts are the one command that both clients route in a cluster, and that they spell almost alike.
const COMMAND = "return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))";
const GET = "return {redis.call('PTTL', KEYS[1]), redis.call('GET', KEYS[1]) or ''}";
const REPLACE = `if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'KEEPTTL')
return 1`;

/** connect-redis's records. */
export class OldStore {
  readonly #redis: Redis;
  readonly prefix: string;
  readonly #serializer: NonNullable<MoveFrom["serializer"]>;

  constructor(
    { client, prefix = "sess:", serializer = JSON }: MoveFrom,
    private readonly timeout: number,
  ) {
    this.#redis = client as Redis;
    checkUsage(
      typeof this.#redis?.eval === "function",
      "the option moveFrom must be a RedisStore of connect-redis 9, or the options of an older one: { client, prefix }.",
    );
    this.prefix = prefix;
    this.#serializer = serializer;
  }

  async get(id: string): Promise<OldRecord | typeof UNREADABLE | undefined> {
    const [ttlMs, text] = (await this.#run(GET, this.prefix + id)) as [number, string];
    if (ttlMs === -2) return undefined;
    const expiresAt = ttlMs < 0 ? Infinity : Date.now() + ttlMs;
    try {
      const data = (await this.#serializer.parse(text)) as OldData;
      return "originalMaxAge" in data.cookie ? { text, data, expiresAt } : UNREADABLE;
    } catch {
      return UNREADABLE;
    }
  }

  async create(id: string, data: OldData, expiresAt: number): Promise<void> {
    await this.command("SET", this.prefix + id, this.#serializer.stringify(data as never), "PX", msUntil(expiresAt));
  }

  /** Returns false, and writes nothing, if the record has changed or gone since it was read. */
  async replace(id: string, old: OldRecord, data: OldData): Promise<boolean> {
    return (await this.#run(REPLACE, this.prefix + id, old.text, this.#serializer.stringify(data as never))) === 1;
  }

  async expire(id: string, expiresAt: number): Promise<void> {
    await this.command("PEXPIRE", this.prefix + id, msUntil(expiresAt));
  }

  async delete(id: string): Promise<void> {
    await this.command("DEL", this.prefix + id);
  }

  command(name: string, key: string, ...values: (string | number)[]): Promise<unknown> {
    return this.#run(COMMAND, key, name, ...values);
  }

  /** Yields the ids of all records, a page at a time. */
  async *ids(): AsyncGenerator<string[]> {
    const redis = this.#redis;
    const prefix = (this.#isIoredis() ? (redis.options?.keyPrefix ?? "") : "") + this.prefix;
    const match = `${prefix.replace(/[*?[\]\\]/g, "\\$&")}*`;
    const nodes =
      redis.nodes?.("master") ?? (await Promise.all(redis.masters?.map((m) => redis.nodeClient(m)) ?? [redis]));
    for (const node of nodes) {
      const pages = node.scanIterator?.({ MATCH: match, COUNT: 64, TYPE: "string" });
      for await (const keys of pages ?? node.scanStream({ match, count: 64, type: "string" })) {
        yield [keys].flat().map((key) => key.slice(prefix.length));
      }
    }
  }

  #isIoredis(): boolean {
    return typeof this.#redis.status === "string";
  }

  /** Both clients queue commands while Redis is away, so the timeout is this class's own. */
  #run(script: string, key: string, ...values: (string | number)[]): Promise<unknown> {
    const args = values.map(String);
    const rest = this.#isIoredis() ? [1, key, ...args] : [{ keys: [key], arguments: args }];
    let timer: NodeJS.Timeout;
    return new Promise((resolve, reject) => {
      timer = setTimeout(reject, this.timeout, new Error("the timeout passed"));
      this.#redis.eval(script, ...rest).then(resolve, reject);
    })
      .catch((error: unknown) => Promise.reject(unavailable(`the old store did not answer: ${messageOf(error)}`)))
      .finally(() => clearTimeout(timer));
  }
}

function msUntil(time: number): number {
  return Math.max(1, time - Date.now());
}
