import { setImmediate as endOfTurn } from "node:timers/promises";
import { type Call, type Client, waitToRepeat } from "./client";
import { errorOf, type Problem, SojournError, unavailable } from "./errors";

const MAX_ITEMS = 64;
/** The API takes a body of 128 KiB, which includes `{"items":[]}`. */
const MAX_BYTES = 128 * 1024 - 16;

type Outcome<Result> = Result & { error?: Problem };

/** Sends the items of one turn of the event loop in one call to an operation that takes a list. */
export class Batcher<Result> {
  /** The list that is being filled. Nothing joins a list once it is sent: its answer could predate a logout. */
  #unsent: { items: string[]; bytes: number; results: Promise<Outcome<Result>[] | undefined> } | undefined;

  constructor(
    private readonly client: Client,
    private readonly operation: Call,
  ) {}

  /** Takes an item as JSON text. Returns its result, or throws its error. */
  async send(item: string): Promise<Result> {
    const bytes = Buffer.byteLength(item) + 1;
    if (bytes > MAX_BYTES) throw new SojournError(413, "too_large", "a call to the API holds at most 128 KiB");
    const deadline = performance.now() + this.client.timeout;
    if (!this.#unsent || this.#unsent.items.length >= MAX_ITEMS || this.#unsent.bytes + bytes > MAX_BYTES) {
      const items: string[] = [];
      const results = endOfTurn().then(() => {
        if (this.#unsent?.items === items) this.#unsent = undefined;
        return this.#post(items, deadline);
      });
      this.#unsent = { items, bytes: 0, results };
    }
    this.#unsent.bytes += bytes;
    const index = this.#unsent.items.push(item) - 1;
    let result = (await this.#unsent.results)?.[index];
    for (let attempt = 1; !result || result.error?.status === 503; attempt++) {
      if (!(await waitToRepeat(attempt, deadline))) break;
      result = (await this.#post([item], deadline))?.[0];
    }
    if (!result) throw unavailable("the timeout passed");
    if (result.error) throw errorOf(result.error);
    return result;
  }

  /** Returns nothing if the API refuses a list of several items, because only sending each alone shows the bad one. */
  async #post(items: string[], deadline: number): Promise<Outcome<Result>[] | undefined> {
    const call = { ...this.operation, body: `{"items":[${items.join(",")}]}` };
    try {
      const { results } = await this.client.call<{ results?: Outcome<Result>[] }>(call, deadline);
      if (results?.length !== items.length) throw unavailable("url does not lead to the API");
      return results;
    } catch (error) {
      if (items.length === 1 || (error as SojournError).status === 503) throw error;
      return undefined;
    }
  }
}
