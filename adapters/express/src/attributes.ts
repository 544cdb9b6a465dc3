import { createHash } from "node:crypto";
import { messageOf, SojournError } from "./errors";

/** A session's values as JSON text, by their names in `req.session`. Comparing two shows what a request changed. */
export type Snapshot = Map<string, string>;

/** The attributes to store, as JSON text, and those to remove, by their names in Sojourn. */
export interface Patch {
  set: [name: string, json: string][];
  remove: string[];
}

/**
 * The attribute that holds when the browser will drop a cookie that ends before the session can. It is 0 for a rolling
 * cookie that express-session may have sent.
 */
export const COOKIE_EXPIRES = "cookie.expires";
/** The names under which the adapter keeps its own state. */
export const OWN_NAMES = ["cookie", "id", COOKIE_EXPIRES];

/** Passport and connect-flash leave an empty object behind, even when they only read. It is not worth a write. */
const EMPTY_MEANS_ABSENT = ["passport", "flash"];

// Sojourn removes an attribute that is null, and refuses deep nesting and an unpaired surrogate, which is escaped here.
// Such a value is stored as {"$json": "<its JSON text>"}, and so is any value that looks like that wrapper.
const NEEDS_WRAPPER = /^null$|^\{"\$json":|\\ud[89a-f]/;

const MAX_DEPTH = 30;

/** Takes a snapshot of everything in `req.session` but its cookie. */
export function snapshotOf(session: object): Snapshot {
  const snapshot: Snapshot = new Map();
  for (const [name, value] of Object.entries(session)) {
    const json = name === "cookie" ? undefined : stringify(name, value);
    if (json !== undefined && !(json === "{}" && EMPTY_MEANS_ABSENT.includes(name))) snapshot.set(name, json);
  }
  return snapshot;
}

function stringify(name: string, value: unknown): string | undefined {
  try {
    return JSON.stringify(value);
  } catch (error) {
    const detail = `${JSON.stringify(name)} cannot be stored as JSON: ${messageOf(error)}`;
    throw new SojournError(500, "invalid_value", detail);
  }
}

/** One application's share of a session's attributes. */
export class Namespace {
  readonly #prefix: string;

  constructor(name: string) {
    this.#prefix = `${name}:`;
  }

  attribute(name: string): string {
    return this.#prefix + name;
  }

  /** Returns the label under which Sojourn finds a user's session by a `req.sessionID` that is not its public id. */
  label(id: string): string {
    return createHash("sha256")
      .update(this.#prefix + id)
      .digest("base64url");
  }

  /** Returns the application's values. */
  read(attributes: object = {}): Map<string, unknown> {
    const values = new Map<string, unknown>();
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith(this.#prefix)) values.set(name.slice(this.#prefix.length), unwrap(value));
    }
    return values;
  }

  /** Returns the patch that turns one snapshot into another. */
  changes(before: Snapshot, after: Snapshot): Patch {
    const removed = [...before.keys()].filter((name) => !after.has(name));
    const changed = [...after].filter(([name, json]) => before.get(name) !== json);
    return {
      set: changed.map(([name, json]) => [this.#prefix + name, wrap(json)]),
      remove: removed.map((name) => this.#prefix + name),
    };
  }

  /** Returns the patch that leaves exactly the snapshot's values, whichever of the attributes carry over. */
  replacement(attributes: object | undefined, after: Snapshot): Patch {
    return this.changes(new Map(Array.from(this.read(attributes).keys(), (name) => [name, ""])), after);
  }

  /** Returns a patch without the values that the attributes hold already, but for the one named `kept`. */
  without({ set, remove }: Patch, attributes: object = {}, kept?: string): Patch {
    const isStored = ([name, json]: [string, string]): boolean =>
      JSON.stringify(Reflect.get(attributes, name)) === json;
    return { set: set.filter((entry) => entry[0] === this.#prefix + kept || !isStored(entry)), remove };
  }
}

function wrap(json: string): string {
  return NEEDS_WRAPPER.test(json) || isTooDeep(json) ? JSON.stringify({ $json: json }) : json;
}

function isTooDeep(json: string): boolean {
  let depth = 0;
  for (const [token] of json.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]/g)) {
    if (token.length === 1) depth += "[{".includes(token) ? 1 : -1;
    if (depth > MAX_DEPTH) return true;
  }
  return false;
}

function unwrap(value: unknown): unknown {
  const json = (value as { $json?: unknown } | null)?.$json;
  if (typeof json !== "string" || Object.keys(value as object).length > 1) return value;
  try {
    return JSON.parse(json);
  } catch {
    return value; // Another program wrote it, and did not mean it as a wrapper.
  }
}
