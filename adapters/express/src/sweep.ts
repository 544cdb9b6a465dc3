import type { Context } from "./context";
import { messageOf } from "./errors";
import type { MovingBrowser } from "./moving";
import type { OldStore } from "./old-store";
import { Visit } from "./visit";

const PERIOD_MS = 60_000;

export interface MoveReport {
  /** The sessions that Sojourn holds as the old store does. */
  moved: number;
  /** Users who logged in on express-session without a new id. Each needs one request, to get a new cookie. */
  waiting: number;
  /** The sessions that cannot be moved. The log says why. */
  failed: number;
}

/** Imports the sessions that nobody has presented, and carries each store's logouts over to the other. */
export async function sweep(context: Context, old: OldStore): Promise<MoveReport> {
  const report: MoveReport = { moved: 0, waiting: 0, failed: 0 };
  const seen = new Set<string>();
  const check = async (id: string): Promise<void> => {
    if (seen.has(id)) return;
    seen.add(id);
    const visit = await Visit.withoutRequest(context, context.signer.cookiesOf(id));
    const browser = visit.browser as MovingBrowser;
    if (browser.failure) report.failed++;
    else if (visit.loginWaits) report.waiting++;
    else if (browser.view.state !== "none") report.moved += Number(browser.view.state !== "late");
    else if (!(await old.get(id))) await old.delete(id);
  };
  for await (const ids of old.ids()) await Promise.all(ids.map(check));
  return report;
}

/** Sweeps once a minute, on one of the application's instances at a time. */
export function keepSweeping(context: Context, old: OldStore): void {
  const timer = setTimeout(async () => {
    try {
      if (await old.claim(PERIOD_MS)) {
        const began = new Date().toISOString();
        const { moved, waiting, failed } = await sweep(context, old);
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
