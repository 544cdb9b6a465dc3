import type { Request } from "express";
import { loginRequired, type SojournError } from "./errors";
import type { Upstream } from "./identity";
import { visitOf } from "./request";
import { reconcileSession } from "./sweep";
import type { Visit } from "./visit";

/** One of a user's sessions. The times are in RFC 3339. */
export interface Device {
  /** The session's public id, for `logoutDevice`. */
  id: string;
  /** Whether it is this request's session. */
  current: boolean;
  ip: string | undefined;
  userAgent: string | undefined;
  createdAt: string;
  lastSeenAt: string;
  expiresAt: string;
}

interface Page {
  sessions: (Device & { client?: Pick<Device, "ip" | "userAgent"> })[];
  nextCursor?: string;
}

/** Lists the logged-in user's sessions, newest first. */
export function devices(req: Request): Promise<Device[]> {
  return asUser(req, list);
}

async function list({ context }: Visit, sessions: string, currentId: string): Promise<Device[]> {
  const all: Device[] = [];
  let cursor: string | undefined;
  do {
    const path = `${sessions}?${new URLSearchParams({ limit: "1000", ...(cursor && { cursor }) })}`;
    const page = await context.client.call<Page>({ method: "GET", path });
    for (const { id, client: { ip, userAgent } = {}, createdAt, lastSeenAt, expiresAt } of page.sessions) {
      all.push({ id, current: id === currentId, ip, userAgent, createdAt, lastSeenAt, expiresAt });
    }
    cursor = page.nextCursor;
  } while (cursor);
  return all;
}

/** Ends one session. Returns false unless it was live and the logged-in user's. */
export function logoutDevice(req: Request, id: string): Promise<boolean> {
  return asUser(req, async ({ context }, sessions) => {
    if (!/^[\w-]{1,64}$/.test(id)) return false;
    return context.client.call({ method: "DELETE", path: `${sessions}/${id}` }).then(
      () => reconcileSession(context, id).then(() => true),
      (error: SojournError) => (error.code === "session_not_found" ? false : Promise.reject(error)),
    );
  });
}

/** Ends the user's sessions but this one, and returns their number. */
export function logoutOthers(req: Request): Promise<number> {
  return asUser(req, revokeOthers);
}

/** Ends all of the user's sessions, and returns their number. `req.session` is empty afterwards. */
export function logoutEverywhere(req: Request): Promise<number> {
  return asUser(req, async (visit, sessions, currentId) => {
    const ended = (await revokeOthers(visit, sessions, currentId)) + Number(await visit.logout());
    visit.populate();
    return ended;
  });
}

/** Ends the sessions that rest on a provider's session or user, for a back-channel logout. Returns their number. */
export async function logoutUpstream(req: Request, { issuer, subject, sid }: Upstream): Promise<number> {
  const path = `/v1/upstream/sessions?${new URLSearchParams({ issuer, ...(subject && { subject }), ...(sid && { sid }) })}`;
  return (await visitOf(req).context.client.call<{ revoked: number }>({ method: "DELETE", path })).revoked;
}

async function revokeOthers(visit: Visit, sessions: string, currentId: string): Promise<number> {
  const { context } = visit;
  const others = context.move ? (await list(visit, sessions, currentId)).filter(({ current }) => !current) : [];
  const path = `${sessions}?except=${currentId}`;
  const { revoked } = await context.client.call<{ revoked: number }>({ method: "DELETE", path });
  await Promise.all(others.map(({ id }) => reconcileSession(context, id)));
  return revoked;
}

/** `work` gets the API's path of the user's sessions. */
async function asUser<T>(req: Request, work: (visit: Visit, sessions: string, id: string) => Promise<T>): Promise<T> {
  const visit = visitOf(req);
  await visit.queue.busy;
  const { userId } = visit;
  const { session } = visit.browser.view;
  if (!userId || !session) throw loginRequired("no user is logged in");
  return visit.queue.run(() => work(visit, `/v1/users/${encodeURIComponent(userId)}/sessions`, session.id), true);
}
