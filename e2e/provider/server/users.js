/** @typedef {Record<string, unknown>} Claims */

/** @type {Map<string, {claims: Claims, disabled: boolean, noMfa: boolean}>} */
const users = new Map();

/**
 * Every name is a user, who is created on first use.
 * @param {string} name
 */
export function user(name) {
  const found = users.get(name) ?? {
    claims: { email: `${name}@example.com`, email_verified: true, preferred_username: name, groups: ["staff"] },
    disabled: false,
    noMfa: false,
  };
  users.set(name, found);
  return found;
}

/**
 * Returns the claims with the changes applied. A null deletes its claim.
 * @param {Claims} claims
 * @param {Claims} changes
 */
export function mergeClaims(claims, changes) {
  return Object.fromEntries(Object.entries({ ...claims, ...changes }).filter(([, value]) => value !== null));
}
