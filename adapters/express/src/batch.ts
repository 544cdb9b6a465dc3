import { type Call, type Client, waitToRepeat } from "./client";
import { errorOf, type Problem, SojournError, unavailable } from "./errors";

const MAX_ITEMS = 64;
/** Commits cost the API more than reads. With short lists, it works on one while Node.js prepares the next. */
export const MAX_COMMITS = 16;
/** The API takes a body of 128 KiB, which includes `{"items":[]}`. */
const MAX_BYTES = 128 * 1024 - 16;

type Outcome<Result> = Result & { error?: Problem };

interface List<Result> {
  items: string[];
  bytes: number;
  results: Promise<Outcome<Result>[] | undefined>;
  /** Does nothing the second time. */
  send(): void;
}

/** Sends the items of one turn of the event loop in one call to an operation that takes a list. A full list goes at once. */
export class Batcher<Result> {
  /** The list that is being filled. Nothing joins a list once it is sent: its answer could predate a logout. */
  #unsent: List<Result> | undefined;

  constructor(
    private readonly client: Client,
    private readonly operation: Call,
    private readonly maxItems = MAX_ITEMS,
  ) {}

  /** Takes an item as JSON text. Returns its result, or throws its error. */
  async send(item: string): Promise<Result> {
    const bytes = Buffer.byteLength(item) + 1;
    if (bytes > MAX_BYTES) throw new SojournError(413, "too_large", "a call to the API holds at most 128 KiB");
    const deadline = performance.now() + this.client.timeout;
    if (this.#unsent && this.#unsent.bytes + bytes > MAX_BYTES) this.#unsent.send();
    this.#unsent ??= this.#newList(deadline);
    const list = this.#unsent;
    list.bytes += bytes;
    const index = list.items.push(item) - 1;
    if (list.items.length === this.maxItems) list.send();
    let result = (await list.results)?.[index];
    for (let attempt = 1; !result || result.error?.status === 503; attempt++) {
      if (!(await waitToRepeat(attempt, deadline))) break;
      result = (await this.#post([item], deadline))?.[0];
    }
    if (!result) throw unavailable("the timeout passed");
    if (result.error) throw errorOf(result.error);
    return result;
  }

  #newList(deadline: number): List<Result> {
    const items: string[] = [];
    let send = (): void => {};
    const results: List<Result>["results"] = new Promise((resolve) => {
      send = () => {
        if (this.#unsent?.items !== items) return;
        this.#unsent = undefined;
        resolve(this.#post(items, deadline));
      };
    });
    setImmediate(send);
    return { items, bytes: 0, results, send };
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
