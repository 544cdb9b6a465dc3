// The interface for tests: POST /<command> with a JSON object. The Go package has a method for each use.

import { json } from "node:stream/consumers";
import { counts, faultOf } from "./faults.js";
import { signJwt } from "./keys.js";
import { holdLogouts, logOutUser, logouts, releaseLogouts } from "./logout.js";
import { settings } from "./options.js";
import { issued, rewrite } from "./tokens.js";
import { mergeClaims, user } from "./users.js";

/**
 * Each command reads only the fields that it needs.
 * @typedef {object} Input
 * @property {string} name a user or an endpoint
 * @property {import("./users.js").Claims | null} claims
 * @property {object} set fields to overwrite
 * @property {boolean} foreign
 */

/**
 * @param {import("oidc-provider").Provider} provider
 * @returns {import("node:http").RequestListener}
 */
export function controlHandler(provider) {
  /** @type {Record<string, (input: Input) => unknown>} */
  const commands = {
    "/settings": ({ set }) => Object.assign(settings, set),
    "/user": ({ name, set }) => Object.assign(user(name), set),
    "/claims": ({ name, claims }) => {
      user(name).claims = mergeClaims(user(name).claims, claims ?? {});
    },
    "/fault": ({ name, set }) => Object.assign(faultOf(name), set),
    "/held": ({ name }) => faultOf(name).held.length,
    "/release": ({ name }) => faultOf(name).release(),
    "/counts": () => counts,
    "/tokens": () => issued,
    "/rewrite": ({ claims }) => {
      rewrite.claims = claims ?? {};
    },
    "/sign": ({ claims, foreign }) => signJwt(claims ?? {}, { foreign }),
    "/log-out": ({ name }) => logOutUser(provider, name),
    "/logouts": () => logouts,
    "/hold-logouts": holdLogouts,
    "/release-logouts": releaseLogouts,
  };

  return async (request, response) => {
    try {
      const command = commands[request.url ?? ""];
      if (!command) throw new Error(`unknown command ${request.url}`);
      const result = await command(/** @type {Input} */ (await json(request)));
      response.end(JSON.stringify(result ?? null));
    } catch (error) {
      response.writeHead(400).end(String(error));
    }
  };
}
