// Configures oidc-provider.

import { randomUUID } from "node:crypto";
import { Provider } from "oidc-provider";
import { injectFaults, routes } from "./faults.js";
import { jwks } from "./keys.js";
import { grantEverything, loginForm, loginPolicy } from "./login.js";
import { sendLogout } from "./logout.js";
import { options, settings } from "./options.js";
import { logoutPage, messagePage } from "./pages.js";
import { table } from "./storage.js";
import { addClaims } from "./tokens.js";
import { user } from "./users.js";

const hour = 3600;
const day = 24 * hour;

/** @type {import("oidc-provider").ClientAuthMethod[]} */
const authMethods = options.authMethod ? [options.authMethod] : ["client_secret_basic", "client_secret_post"];

/** @type {import("oidc-provider").ClientMetadata} */
const client = {
  client_id: options.clientId,
  client_secret: options.clientSecret,
  token_endpoint_auth_method: authMethods[0],
  grant_types: ["authorization_code", "refresh_token"],
  redirect_uris: options.redirectUris,
  post_logout_redirect_uris: options.postLogoutUris ?? [],
  backchannel_logout_uri: options.backChannelUri,
  backchannel_logout_session_required: !options.noSid,
};

/**
 * @param {string} issuer
 * @returns {import("oidc-provider").Configuration}
 */
const configuration = (issuer) => ({
  adapter: table,
  clients: [client],
  clientAuthMethods: authMethods,
  jwks,
  routes,
  fetch: sendLogout,
  // Cookies ignore ports, so each provider needs a cookie name of its own.
  cookies: { keys: [randomUUID()], names: { session: `_provider_${new URL(issuer).port}` } },
  responseTypes: ["code"],
  pkce: { required: () => true },
  acrValues: ["pwd", "mfa"],
  claims: {
    openid: ["sub", "acr", "amr", "auth_time"],
    email: ["email", "email_verified"],
    profile: ["preferred_username"],
    groups: ["groups"],
  },
  findAccount: (_ctx, sub) => (user(sub).disabled ? undefined : { accountId: sub, claims: () => ({ sub }) }),
  interactions: { policy: loginPolicy() },
  loadExistingGrant: grantEverything,
  issueRefreshToken: () => !options.noRefreshTokens,
  rotateRefreshToken: !options.noRotation,
  expiresWithSession: () => true,
  clientBasedCORS: () => false,
  ttl: {
    IdToken: options.idTokenSeconds || hour,
    AccessToken: options.accessTokenSeconds || hour,
    Interaction: hour,
    RefreshToken: day,
    Grant: day,
    Session: day,
  },
  renderError(ctx, { error, error_description }) {
    ctx.body = messagePage(`${error}: ${error_description}`);
  },
  features: {
    devInteractions: { enabled: false },
    backchannelLogout: { enabled: true },
    rpInitiatedLogout: {
      enabled: !options.noEndSession,
      logoutSource(ctx, form) {
        ctx.body = logoutPage(form);
      },
      postLogoutSuccessSource(ctx) {
        ctx.body = messagePage("You are signed out.");
      },
    },
  },
});

/** @param {string} issuer */
export async function createProvider(issuer) {
  const provider = new Provider(issuer, configuration(issuer));

  Object.assign(provider.Client.prototype, {
    // By default, an ID token has a sid only if the client has a back-channel URI.
    includeSid: () => !options.noSid,
    // By default, the secret is fixed, and is accepted by either method whichever the client registered.
    compareClientSecret(/** @type {string} */ secret) {
      const method = Provider.ctx?.headers.authorization ? "client_secret_basic" : "client_secret_post";
      return secret === settings.clientSecret && authMethods.includes(method);
    },
  });

  provider.use(injectFaults);
  provider.use(addClaims);
  provider.use(loginForm(provider));
  provider.on("server_error", (_ctx, error) => console.error(error));

  // Looking the client up validates it, so that a wrong option fails at start-up.
  await provider.Client.find(options.clientId);
  return provider;
}
