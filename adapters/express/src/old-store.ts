import { messageOf, unavailable } from "./errors";
import { demand, type MoveFrom } from "./options";

/** A session as express-session stores it. */
export type OldData = Record<string, unknown> & { cookie: { originalMaxAge?: number | null } };

export interface OldRecord {
  text: string;
  data: OldData;
  /** Negative if the record never expires. */
  ttlMs: number;
}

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
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return 1`;

/** connect-redis's records, and the set of those that Sojourn holds too. */
export class OldStore {
  readonly #redis: Redis;
  readonly #prefix: string;
  readonly #serializer: NonNullable<MoveFrom["serializer"]>;
  /** Outside the prefix, so that connect-redis does not take it for a session. */
  readonly #sharedKey: string;

  constructor(
    { client, prefix = "sess:", serializer = JSON }: MoveFrom,
    private readonly timeout: number,
  ) {
    this.#redis = client as Redis;
    demand(
      typeof this.#redis?.eval === "function",
      "the option moveFrom must be a RedisStore of connect-redis 9, or the options of an older one: { client, prefix }.",
    );
    this.#prefix = prefix;
    this.#serializer = serializer;
    this.#sharedKey = `sojourn-move:${prefix}`;
  }

  /** A record that express-session could not read counts as absent. */
  async get(id: string): Promise<OldRecord | undefined> {
    const [ttlMs, text] = (await this.#run(GET, this.#prefix + id)) as [number, string];
    try {
      const data = (await this.#serializer.parse(text)) as OldData;
      return data.cookie && typeof data.cookie === "object" ? { text, data, ttlMs } : undefined;
    } catch {
      return undefined;
    }
  }

  async create(id: string, data: OldData, ttlMs: number): Promise<void> {
    await this.#run(COMMAND, this.#prefix + id, "SET", this.#serializer.stringify(data as never), "PX", ttlMs);
    await this.share(id);
  }

  /** Returns false, and writes nothing, if the record has changed or gone since it was read. */
  async replace(id: string, old: OldRecord, data: OldData, ttlMs: number): Promise<boolean> {
    return (
      (await this.#run(REPLACE, this.#prefix + id, old.text, this.#serializer.stringify(data as never), ttlMs)) === 1
    );
  }

  async expire(id: string, ttlMs: number): Promise<void> {
    await this.#run(COMMAND, this.#prefix + id, "PEXPIRE", ttlMs);
  }

  async delete(id: string): Promise<void> {
    await this.#run(COMMAND, this.#prefix + id, "DEL");
    await this.#run(COMMAND, this.#sharedKey, "SREM", id);
  }

  /** Notes that both stores hold the session. From then on, a missing record means a logout. */
  async share(id: string): Promise<void> {
    await this.#run(COMMAND, this.#sharedKey, "SADD", id);
  }

  async isShared(id: string): Promise<boolean> {
    return (await this.#run(COMMAND, this.#sharedKey, "SISMEMBER", id)) === 1;
  }

  /** Returns true to one caller in each period. */
  async claim(periodMs: number): Promise<boolean> {
    return Boolean(await this.#run(COMMAND, `sojourn-sweep:${this.#prefix}`, "SET", 1, "NX", "PX", periodMs));
  }

  /** Yields the ids of all records, and then those of all shared sessions, a page at a time. */
  async *ids(): AsyncGenerator<string[]> {
    const redis = this.#redis;
    const prefix = (this.#isIoredis() ? (redis.options?.keyPrefix ?? "") : "") + this.#prefix;
    const match = `${prefix.replace(/[*?[\]\\]/g, "\\$&")}*`;
    const nodes =
      redis.nodes?.("master") ?? (await Promise.all(redis.masters?.map((m) => redis.nodeClient(m)) ?? [redis]));
    for (const node of nodes) {
      const pages = node.scanIterator?.({ MATCH: match, COUNT: 64, TYPE: "string" });
      for await (const keys of pages ?? node.scanStream({ match, count: 64, type: "string" })) {
        yield [keys].flat().map((key) => key.slice(prefix.length));
      }
    }
    let cursor = "0";
    do {
      const page = (await this.#run(COMMAND, this.#sharedKey, "SSCAN", cursor, "COUNT", 64)) as [string, string[]];
      cursor = page[0];
      yield page[1];
    } while (cursor !== "0");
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
