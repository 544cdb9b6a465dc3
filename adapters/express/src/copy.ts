import { createHash } from "node:crypto";
import { OWN_NAMES, type Snapshot, snapshotOf } from "./attributes";
import type { OldData } from "./old-store";

/** express-session keeps a value that it does not know, so a record can carry this note through its saves. */
const NOTE = "_sojourn";

/** What a record held when it last agreed with Sojourn. */
interface Note {
  /** The digest of the record's id, since Passport can carry all values over to a new record. */
  of: string;
  at: number;
  version: number;
  maxAge: number | null;
  digests: Record<string, string>;
}

/** A session's record in the old store, which instances of both kinds write. */
export class Copy {
  readonly values: Snapshot;
  readonly note: Note | undefined;
  /** The cookie's lifetime in whole seconds' worth of milliseconds. express-session's own figure drifts. */
  readonly maxAge: number | null;

  constructor(
    private readonly id: string,
    private readonly data: OldData,
  ) {
    const note = data[NOTE] as Note | undefined;
    this.note = note?.of === digest(id) ? note : undefined;
    this.values = sharedValues(data);
    const { originalMaxAge } = data.cookie;
    this.maxAge = typeof originalMaxAge === "number" ? Math.max(1, Math.round(originalMaxAge / 1000)) * 1000 : null;
  }

  /** Returns the names whose values express-session has changed, and that Sojourn does not have yet. */
  changedNames(inSojourn: Snapshot): string[] {
    const agreed = this.#agreed(inSojourn);
    return [...new Set([...this.values.keys(), ...agreed.keys()])].filter((name) => {
      const json = this.values.get(name);
      return json !== inSojourn.get(name) && (json && digest(json)) !== agreed.get(name);
    });
  }

  /** Returns the record with Sojourn's values, but for those that express-session has changed since. */
  merged(inSojourn: Snapshot, version: number, cookie?: OldData["cookie"]): OldData {
    const [values, digests, agreed] = [new Map(inSojourn), digestsOf(inSojourn), this.#agreed(inSojourn)];
    for (const name of this.changedNames(inSojourn)) {
      put(values, name, this.values.get(name));
      put(digests, name, agreed.get(name));
    }
    const maxAge = cookie ? new Copy(this.id, { cookie }).maxAge : this.note ? this.note.maxAge : this.maxAge;
    const at = this.note?.at ?? Date.now();
    const note: Note = { of: digest(this.id), at, version, maxAge, digests: Object.fromEntries(digests) };
    const parsed = Object.fromEntries(Array.from(values, ([name, json]) => [name, JSON.parse(json)]));
    return { cookie: cookie ?? this.data.cookie, ...parsed, [NOTE]: note };
  }

  /** Without a note, every difference from Sojourn is express-session's change. */
  #agreed(inSojourn: Snapshot): Map<string, string> {
    return this.note ? new Map(Object.entries(this.note.digests)) : digestsOf(inSojourn);
  }
}

/** Returns the application's own values, which are those that the two stores share. */
export function sharedValues(session: object): Snapshot {
  const values = snapshotOf(session);
  for (const name of [...OWN_NAMES, NOTE]) values.delete(name);
  return values;
}

function digest(text: string): string {
  return createHash("sha256").update(text).digest("base64url").slice(0, 16);
}

function digestsOf(values: Snapshot): Map<string, string> {
  return new Map(Array.from(values, ([name, json]) => [name, digest(json)]));
}

function put(map: Map<string, string>, name: string, value: string | undefined): void {
  if (value === undefined) map.delete(name);
  else map.set(name, value);
}
