import { ServerResponse, STATUS_CODES } from "node:http";
import type { Response } from "express";
import onHeaders from "on-headers";
import { asSojournError } from "./errors";
import { ResponseGate } from "./gate";
import { isToken } from "./signature";
import { isUpgrade } from "./sockets";
import type { Visit } from "./visit";

/** Saves a session before its response leaves, so that the response can tell whether the save worked. */
export function saveBeforeResponse(res: Response, visit: Visit): void {
  // For a WebSocket, applications pass a stub as the response. Only socket.io's stub sends its headers.
  const isStub = typeof res.setHeader !== "function" || (isUpgrade(visit.req) && res instanceof ServerResponse);
  visit.cookieIsLost = isStub || res.headersSent;
  onHeaders(res, () => {
    visit.headersWritten = true;
    // Many error handlers answer 500 to everything. An outage stays a 503, and a refused login a 4xx.
    if (res.statusCode === 500) res.statusCode = visit.queue.failure?.status ?? 500;
    const cookie = cookieHeader(visit);
    if (!cookie) return;
    res.setHeader("Set-Cookie", [res.getHeader("Set-Cookie") ?? [], cookie].flat().map(String));
    if (res.getHeader("Cache-Control") === undefined) res.setHeader("Cache-Control", "no-store");
  });
  const gate: ResponseGate = new ResponseGate(res, {
    beforeOutput: (status) => saveChanges(visit, status),
    // The application has already answered, so its error handlers cannot answer again.
    outputFailed(thrown) {
      const { status, code, message, headers } = asSojournError(thrown);
      visit.context.log(message);
      gate.fail(status, headers, `${code === "too_large" ? message : STATUS_CODES[status]}\n`);
    },
  });
}

function saveChanges(visit: Visit, status: number): Promise<unknown> | undefined {
  const { queue } = visit;
  if (queue.busy) return queue.busy.then(() => saveChanges(visit, status));
  if (queue.fatal) return status < 400 ? Promise.reject(queue.fatal) : undefined;
  try {
    const step = visit.plan(true);
    return step && queue.run(step, false);
  } catch (error) {
    return Promise.reject(error);
  }
}

function cookieHeader({ req, browser, context, cookie: last }: Visit): string | undefined {
  const { cookies, options, signer, warn } = context;
  if (browser.cookie.action === "keep") return undefined;
  const cookie = req.session?.cookie ?? last;
  if (cookie.secure && !cookies.overTls(req)) {
    warn("cookie.secure is set, so a request over plain HTTP gets no cookie; behind a proxy, set 'trust proxy'");
    return undefined;
  }
  if (browser.cookie.action !== "set") return cookies.header("", cookie, 0);
  // Sending a rolling cookie with every response would let a slow one overwrite a newer login. It is
  // sent once, to last as long as the session can, and Sojourn's idle timeout does the rolling.
  const rolls = options.rolling && cookie.originalMaxAge !== null;
  const { value } = browser.cookie;
  const id = (options.moveFrom || (options.signCookie && isToken(value))) && signer.idOf(value);
  const [signed = value] = id ? signer.cookiesOf(id) : [];
  return cookies.header(signed, cookie, rolls ? browser.cookie.maxAge * 1000 : cookie.originalMaxAge);
}
