// Counts requests, and delays, holds or fails them as a test has asked.

import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const routes = {
  authorization: "/auth",
  token: "/token",
  userinfo: "/userinfo",
  jwks: "/jwks",
  end_session: "/session/end",
};

const paths = { ...routes, discovery: "/.well-known/openid-configuration" };
const namesByPath = new Map(Object.entries(paths).map(([name, path]) => [path, name]));

class Fault {
  delayMs = 0;
  /** @type {"" | "before" | "after"} */
  hold = "";
  status = 0;
  error = "";
  /** Each function lets one held request continue. @type {((value?: unknown) => void)[]} */
  held = [];

  /** @param {"before" | "after"} stage */
  async pause(stage) {
    if (this.hold === stage) await new Promise((resume) => this.held.push(resume));
  }

  release() {
    this.hold = "";
    for (const resume of this.held.splice(0)) resume();
  }
}

const faults = new Map(Object.keys(paths).map((name) => [name, new Fault()]));

/** @param {string} endpoint */
export function faultOf(endpoint) {
  const fault = faults.get(endpoint);
  if (!fault) throw new Error(`unknown endpoint ${endpoint}`);
  return fault;
}

/** @type {{total: number, endpoints: Record<string, number>, grants: Record<string, number>}} */
export const counts = { total: 0, endpoints: {}, grants: {} };

/** @type {import("koa").Middleware} */
export async function injectFaults(ctx, next) {
  counts.total++;
  const endpoint = namesByPath.get(ctx.path);
  if (!endpoint) return next();

  if (endpoint === "token") {
    // Reading the body now lets a request be counted by grant type even if it is then held or failed.
    const body = await text(ctx.req);
    Object.assign(ctx.req, { body });
    const grant = new URLSearchParams(body).get("grant_type") ?? "";
    counts.grants[grant] = (counts.grants[grant] ?? 0) + 1;
  }
  counts.endpoints[endpoint] = (counts.endpoints[endpoint] ?? 0) + 1;

  const fault = faultOf(endpoint);
  if (fault.delayMs) await sleep(fault.delayMs);
  await fault.pause("before");
  let { status, error } = fault;
  if (!status) {
    await next();
    await fault.pause("after");
    ({ status, error } = fault);
  }
  if (status) {
    ctx.status = status;
    const [code, description = "the test asked for this failure"] = (error ?? "").split(": ");
    ctx.body = code ? { error: code, error_description: description } : "failed";
  }
}
