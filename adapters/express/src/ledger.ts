import type { OldStore } from "./old-store";

/** What the new instances last knew of a session that is in both stores. */
export interface Entry {
  /** When the session will idle out in Sojourn. If a store loses it earlier, it was logged out or revoked. */
  until: number;
  /** Absent until the import is known to have succeeded. */
  idleSeconds?: number;
  sessionId?: string;
  /** Whether a browser has sent the record's cookie. Until then the record may be another application's. */
  proven?: boolean;
  ended?: boolean;
  /** When its browser was given another cookie. */
  replacedAt?: number;
}

/** How long an ended entry stays, as a tombstone. A slow request of express-session could rewrite a deleted record. */
const ENDED_MS = 3_600_000;

/**
 * A hash in the old store. An entry's field is `<mark>:<id>`, so applications that share a prefix do not see each
 * other's. The field `:<public id>` leads from Sojourn's session to its record.
 */
export class Ledger {
  /** Outside the prefix, so that connect-redis does not take it for a session. */
  readonly #key: string;

  /** `marksOf` gives an id's mark under each of the application's secrets. */
  constructor(
    private readonly old: OldStore,
    readonly marksOf: (id: string) => string[],
  ) {
    this.#key = `sojourn-move:${old.prefix}`;
  }

  async get(id: string): Promise<Entry | undefined> {
    return (await this.#find(id)).entry;
  }

  async update(id: string, changes: Entry): Promise<void> {
    const { field, entry } = await this.#find(id);
    const link = changes.sessionId ? [`:${changes.sessionId}`, id] : [];
    await this.old.command("HSET", this.#key, field, JSON.stringify({ ...entry, ...changes }), ...link);
  }

  end(id: string, replacedAt?: number): Promise<void> {
    return this.update(id, { until: Date.now() + ENDED_MS, ended: true, ...(replacedAt && { replacedAt }) });
  }

  async forget(id: string): Promise<void> {
    const { field, entry } = await this.#find(id);
    await this.old.command("HDEL", this.#key, field, `:${entry?.sessionId}`);
  }

  /** Returns the id of the record of a session of Sojourn's. */
  async recordOf(sessionId: string): Promise<string | undefined> {
    return ((await this.old.command("HGET", this.#key, `:${sessionId}`)) as string | null) ?? undefined;
  }

  /** Yields the ids of the application's entries, a page at a time. */
  async *ids(): AsyncGenerator<string[]> {
    let cursor = "0";
    do {
      const page = (await this.old.command("HSCAN", this.#key, cursor, "COUNT", 64)) as [string, string[]];
      cursor = page[0];
      yield page[1].flatMap((field, index) => {
        const id = field.slice(field.indexOf(":") + 1);
        return index % 2 === 0 && this.#fieldsOf(id).includes(field) ? id : [];
      });
    } while (cursor !== "0");
  }

  /** Returns true to one of the application's instances in each period. */
  async claim(periodMs: number): Promise<boolean> {
    const key = `sojourn-sweep:${this.old.prefix}${this.marksOf("").at(-1)}`;
    return Boolean(await this.old.command("SET", key, 1, "NX", "PX", periodMs));
  }

  #fieldsOf(id: string): string[] {
    return this.marksOf(id).map((mark) => `${mark}:${id}`);
  }

  /** An entry stays under the secret that its session was imported with. */
  async #find(id: string): Promise<{ field: string; entry: Entry | undefined }> {
    const fields = this.#fieldsOf(id);
    const texts = (await this.old.command("HMGET", this.#key, ...fields)) as (string | null)[];
    const index = Math.max(0, texts.findIndex(Boolean));
    return { field: String(fields[index]), entry: texts[index] ? JSON.parse(texts[index]) : undefined };
  }
}
