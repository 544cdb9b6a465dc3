// Decides when a user must sign in, and serves the login form.

import { text } from "node:stream/consumers";
import { errors, interactionPolicy } from "oidc-provider";
import { settings } from "./options.js";
import { loginPage, messagePage } from "./pages.js";
import { user } from "./users.js";

/** @import { KoaContextWithOIDC, Provider } from "oidc-provider" */

const { Check, base } = interactionPolicy;

/** @param {Record<string, unknown> | undefined} params */
const asksForMfa = (params) => String(params?.acr_values).split(" ").includes("mfa");

export function loginPolicy() {
  const policy = base();
  policy.get("consent")?.checks.clear();

  const checks = /** @type {interactionPolicy.Prompt} */ (policy.get("login")).checks;
  checks.add(new Check("disabled", "the user is disabled", "login_required", ({ oidc }) => !oidc.account));
  checks.add(
    new Check("step_up", "a second factor is required", "login_required", ({ oidc }) => {
      return asksForMfa(oidc.params) && oidc.session?.acr !== "mfa" && !oidc.result?.login;
    }),
  );
  for (const check of checks.filter(({ reason }) => ["login_prompt", "max_age", "step_up"].includes(reason))) {
    const needsLogin = check.check;
    check.check = (ctx) => !settings.ignoreReauthentication && needsLogin(ctx);
  }
  return policy;
}

/**
 * Grants every scope that the client asks for, so that there is no consent page.
 * @param {KoaContextWithOIDC} ctx
 */
export async function grantEverything({ oidc }) {
  const clientId = String(oidc.client?.clientId);
  const grantId = oidc.session?.grantIdFor(clientId);
  const existing = grantId ? await oidc.provider.Grant.find(grantId) : undefined;
  const grant = existing ?? new oidc.provider.Grant({ clientId, accountId: oidc.account?.accountId });
  grant.addOIDCScope(String(oidc.params?.scope));
  await grant.save();
  return grant;
}

/**
 * @param {Provider} provider
 * @returns {import("koa").Middleware}
 */
export const loginForm = (provider) => async (ctx, next) => {
  if (!ctx.path.startsWith("/interaction/")) return next();

  const interaction = await provider.interactionDetails(ctx.req, ctx.res).catch((error) => {
    if (!(error instanceof errors.SessionNotFound)) throw error;
  });
  if (!interaction) {
    ctx.status = 400;
    ctx.body = messagePage("This sign-in has expired.");
    return;
  }
  if (ctx.method !== "POST") {
    ctx.body = loginPage(ctx.path);
    return;
  }

  const name = new URLSearchParams(await text(ctx.req)).get("login");
  if (!name || user(name).disabled) {
    ctx.status = 403;
    ctx.body = messagePage(name ? "This user is disabled." : "A name is required.");
    return;
  }
  const mfa = asksForMfa(interaction.params) && !user(name).noMfa;
  const login = { accountId: name, acr: mfa ? "mfa" : "pwd", amr: mfa ? ["pwd", "otp"] : ["pwd"] };
  ctx.status = 303;
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, { login }));
};
