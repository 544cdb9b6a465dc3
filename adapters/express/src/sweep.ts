import type { Context, Move } from "./context";
import { asSojournError, messageOf } from "./errors";
import type { Health } from "./lifetime";
import type { MovingSession } from "./moving";
import { UNREADABLE } from "./old-store";
import { Visit } from "./visit";

const PERIOD_MS = 60_000;
const SAMPLE_SIZE = 100;

export interface MoveReport {
  /** The sessions that Sojourn holds as the old store does. */
  moved: number;
  /** The sessions that need one request, to get a new cookie. */
  waiting: number;
  /** The keys that cannot be moved. The log says why. */
  failed: number;
}

/** Imports the sessions that nobody has presented, and carries each store's logouts over to the other. */
export async function sweep(context: Context, { store, ledger }: Move): Promise<MoveReport> {
  const report: MoveReport = { moved: 0, waiting: 0, failed: 0 };
  const seen = new Set<string>();
  const check = async (id: string): Promise<void> => {
    if (seen.has(id)) return;
    seen.add(id);
    try {
      const { failed, needsRequest, view } = await reconcile(context, id);
      if (failed) report.failed++;
      else if (needsRequest) report.waiting++;
      else if (view.state === "user" || view.state === "visitor") report.moved++;
    } catch (thrown) {
      const error = asSojournError(thrown);
      if (error.status === 503) throw error;
      context.warn(`a session of the old store cannot be moved: ${error.detail}`);
      report.failed++;
    }
  };
  for (const source of [store, ledger]) {
    for await (const ids of source.ids()) await Promise.all(ids.map(check));
  }
  return report;
}

/** Makes the two stores agree about one record. */
export async function reconcile(context: Context, id: string): Promise<MovingSession> {
  return (await Visit.withoutRequest(context, context.signer.cookiesOf(id))).browser as MovingSession;
}

/** During a move, does the same for a session's public id. */
export async function reconcileSession(context: Context, sessionId: string): Promise<void> {
  const id = await context.move?.ledger.recordOf(sessionId);
  if (id) await reconcile(context, id);
}

/** Sweeps once a minute, on one of the application's instances at a time. */
export function keepSweeping(context: Context, move: Move): void {
  const timer = setTimeout(async () => {
    try {
      if (await move.ledger.claim(PERIOD_MS)) {
        const began = new Date().toISOString();
        const { moved, waiting, failed } = await sweep(context, move);
        context.log(
          `sojourn: the sweep that began at ${began} found ${moved} moved, ${waiting} waiting, ${failed} failed`,
        );
      }
    } catch (error) {
      context.log(`${messageOf(error)}; the sweep of the old store will be repeated`);
    }
    timer.refresh();
  }, PERIOD_MS).unref();
}

/** Looks at the old store's first records, for a setting with which nobody could be moved. */
export async function sample({ user }: Context, { store }: Move): Promise<Health> {
  const ids: string[] = [];
  for await (const page of store.ids()) {
    if (ids.push(...page) >= SAMPLE_SIZE) break;
  }
  const records = await Promise.all(ids.map((id) => store.get(id)));
  let error: string | undefined;
  for (const record of records) {
    try {
      if (typeof record === "object" && user.read(record.data)) return { ok: true };
    } catch (thrown) {
      error = `the old store's users cannot be moved: ${asSojournError(thrown).detail}`;
    }
  }
  if (error) return { ok: false, error };
  const unreadable = records.length > 0 && records.every((record) => record === UNREADABLE);
  return { ok: true, ...(unreadable && { warning: `no session of the old store can be moved: ${UNREADABLE}` }) };
}
