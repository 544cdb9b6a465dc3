// Adds the user's claims to ID tokens and userinfo, and records the tokens issued.
// oidc-provider passes on only the claims that it was told of at start-up, whereas a test may set any.

import { claimsOf, signJwt } from "./keys.js";
import { options } from "./options.js";
import { mergeClaims, user } from "./users.js";

/** @type {object[]} */
export const issued = [];

/** Changes to every ID token. @type {{claims: import("./users.js").Claims}} */
export const rewrite = { claims: {} };

/** @type {import("koa").Middleware} */
export async function addClaims(ctx, next) {
  await next();
  if (ctx.status !== 200) return;

  const body = /** @type {Record<string, string>} */ (ctx.body);
  if (ctx.oidc?.route === "userinfo") {
    ctx.body = mergeClaims(body, user(String(body.sub)).claims);
  }
  if (ctx.oidc?.route === "token" && body.id_token) {
    const standard = claimsOf(body.id_token);
    const name = String(standard.sub);
    const claims = options.claimsOnlyAtUserinfo ? standard : mergeClaims(standard, user(name).claims);
    body.id_token = signJwt(mergeClaims(claims, rewrite.claims));
    issued.push({
      user: name,
      sid: standard.sid,
      grant: ctx.oidc.params.grant_type,
      idToken: body.id_token,
      accessToken: body.access_token,
      refreshToken: body.refresh_token,
    });
  }
}
