import { createHash } from "node:crypto";
import { OWN_NAMES, type Snapshot, snapshotOf } from "./attributes";
import type { OldData, OldRecord } from "./old-store";

/** The name of the notes in a record. express-session saves them like any other value of the session. */
const NOTE = "_sojourn";
/** Notes of other applications that sweep the prefix, or ones that Passport has carried over from another record. */
const MAX_OTHER_NOTES = 3;

/** What a record held when it last agreed with Sojourn. */
interface Note {
  /** The mark of the record's id, which differs between applications. */
  of: string;
  at: number;
  version: number;
  maxAge: number | null;
  digests: Record<string, string>;
}

/** A session's record in the old store. Both express-session and this adapter write it during a move. */
export class Mirror {
  readonly values: Snapshot;
  readonly note: Note | undefined;
  /** The cookie's lifetime in milliseconds, rounded to a second because express-session's figure drifts. */
  readonly maxAge: number | null;
  readonly #otherNotes: Note[];

  constructor(
    readonly record: OldRecord,
    private readonly marks: string[],
  ) {
    const notes = [record.data[NOTE] ?? []].flat() as Note[];
    this.note = notes.find((note) => marks.includes(note?.of));
    this.#otherNotes = notes.filter((note) => note !== this.note).slice(0, MAX_OTHER_NOTES);
    this.values = sharedValues(record.data);
    this.maxAge = maxAgeOf(record.data.cookie);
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
    const values = new Map(inSojourn);
    const digests = digestsOf(inSojourn);
    const agreed = this.#agreed(inSojourn);
    const changed = this.changedNames(inSojourn);
    for (const name of changed) {
      put(values, name, this.values.get(name));
      put(digests, name, agreed.get(name));
    }
    const maxAge = cookie ? maxAgeOf(cookie) : this.note ? this.note.maxAge : this.maxAge;
    // Values that the import left out are of unknown age, so their time is 0.
    const { of, at } = this.note ?? { of: String(this.marks[0]), at: changed.length > 0 ? 0 : Date.now() };
    const note: Note = { of, at, version, maxAge, digests: Object.fromEntries(digests) };
    return { cookie: cookie ?? this.record.data.cookie, ...parse(values), [NOTE]: [note, ...this.#otherNotes] };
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

export function parse(values: Snapshot): Record<string, unknown> {
  return Object.fromEntries(Array.from(values, ([name, json]) => [name, JSON.parse(json)]));
}

function maxAgeOf({ originalMaxAge }: OldData["cookie"]): number | null {
  return typeof originalMaxAge === "number" ? Math.max(1, Math.round(originalMaxAge / 1000)) * 1000 : null;
}

export function digest(text: string): string {
  return createHash("sha256").update(text).digest("base64url").slice(0, 16);
}

function digestsOf(values: Snapshot): Map<string, string> {
  return new Map(Array.from(values, ([name, json]) => [name, digest(json)]));
}

function put(map: Map<string, string>, name: string, value: string | undefined): void {
  if (value === undefined) map.delete(name);
  else map.set(name, value);
}
