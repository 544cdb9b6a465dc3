import { parseArgs } from "node:util";

/**
 * The Go type Options describes each of these.
 * @typedef {object} Options
 * @property {string} clientId
 * @property {string} clientSecret
 * @property {string[]} redirectUris
 * @property {string[]} [postLogoutUris]
 * @property {string} [backChannelUri]
 * @property {boolean} [noEndSession]
 * @property {boolean} [noRefreshTokens]
 * @property {boolean} [noRotation]
 * @property {boolean} [noSid]
 * @property {boolean} [claimsOnlyAtUserinfo]
 * @property {"client_secret_basic" | "client_secret_post"} [authMethod]
 * @property {number} [idTokenSeconds]
 * @property {number} [accessTokenSeconds]
 * @property {number} [port]
 */

const { values } = parseArgs({
  options: {
    options: { type: "string", default: "{}" },
    "exit-with-stdin": { type: "boolean", default: false },
  },
});

export const exitWithStdin = values["exit-with-stdin"];

/** @type {Options} */
export const options = {
  clientId: "gateway",
  clientSecret: "gateway-client-secret",
  redirectUris: ["http://localhost:4180/oauth2/callback"],
  ...JSON.parse(values.options),
};

/** The options that a test can change while the provider runs. */
export const settings = { clientSecret: options.clientSecret, ignoreReauthentication: false };
