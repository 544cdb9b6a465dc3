// The signing key, which is new in each process.

import { generateKeyPairSync, randomUUID, sign } from "node:crypto";

const newKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;

const kid = randomUUID();
const providerKey = newKey();
/** @type {import("node:crypto").KeyObject | undefined} */
let foreignKey;

export const jwks = { keys: [{ ...providerKey.export({ format: "jwk" }), kid, alg: "RS256", use: "sig" }] };

/** @param {object} value */
const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

/**
 * A foreign key is named by the same key id, so that only the signature is wrong.
 * @param {object} claims
 * @param {{foreign?: boolean}} [choice]
 */
export function signJwt(claims, { foreign = false } = {}) {
  let key = providerKey;
  if (foreign) {
    foreignKey ??= newKey();
    key = foreignKey;
  }
  const typ = "events" in claims ? "logout+jwt" : "JWT";
  const signed = `${encode({ alg: "RS256", typ, kid })}.${encode(claims)}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), key).toString("base64url")}`;
}

/**
 * @param {string} jwt
 * @returns {Record<string, unknown>}
 */
export function claimsOf(jwt) {
  return JSON.parse(Buffer.from(jwt.split(".")[1] ?? "", "base64url").toString());
}
