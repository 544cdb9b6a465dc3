// Back-channel logout.

import { claimsOf } from "./keys.js";
import { options } from "./options.js";
import { table } from "./storage.js";

/** @typedef {{token: string, user: unknown, sid: unknown, status: number}} Logout */

/** @type {Logout[]} */
export const logouts = [];

/** The posts that wait to be sent, or undefined if posts are sent at once. @type {Logout[] | undefined} */
let held;

export function holdLogouts() {
  held ??= [];
}

export async function releaseLogouts() {
  const waiting = held ?? [];
  held = undefined;
  await Promise.all(waiting.map(post));
}

/** @param {Logout} logout */
async function post(logout) {
  try {
    const response = await fetch(String(options.backChannelUri), {
      method: "POST",
      body: new URLSearchParams({ logout_token: logout.token }),
      redirect: "manual",
      signal: AbortSignal.timeout(20_000),
    });
    logout.status = response.status;
    await response.body?.cancel();
  } catch (error) {
    console.error("back-channel logout failed:", error);
  }
}

/**
 * Serves as oidc-provider's `fetch`, because the default one does not post to loopback.
 * With this configuration, logout tokens are the only requests that oidc-provider makes.
 * @param {unknown} _url
 * @param {RequestInit} [request]
 */
export async function sendLogout(_url, request) {
  const token = new URLSearchParams(String(request?.body)).get("logout_token") ?? "";
  const { sub, sid } = claimsOf(token);
  const logout = { token, user: sub, sid, status: 0 };
  logouts.push(logout);
  if (held) held.push(logout);
  else await post(logout);
  return new Response();
}

/**
 * Ends all of a user's sessions, as an administrator would. Their tokens expire with them.
 * @param {import("oidc-provider").Provider} provider
 * @param {string} name
 */
export async function logOutUser(provider, name) {
  // The type declarations leave this method out.
  const client = /** @type {{backchannelLogout(sub: string, sid?: string): Promise<void>}} */ (
    /** @type {unknown} */ (await provider.Client.find(options.clientId))
  );
  const sessions = table("Session");
  for (const [id, session] of [...sessions.records].filter(([, { accountId }]) => accountId === name)) {
    await sessions.destroy(id);
    const sid = session.authorizations?.[options.clientId]?.sid;
    if (options.backChannelUri) await client.backchannelLogout(name, sid);
  }
}
