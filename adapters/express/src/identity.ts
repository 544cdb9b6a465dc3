/** The session at an identity provider on which a login rests. */
export interface Upstream {
  issuer: string;
  subject?: string | undefined;
  sid?: string | undefined;
}

type Fields = Record<string, unknown>;

const ID_FIELDS = ["id", "_id", "sub", "nameID", "username", "email"];

/** Fields that describe a user. Any other, such as `type` or `tenant`, may tell two users with one id apart. */
const DESCRIPTIVE = new RegExp(
  "^(id|sub|nameid|(user|display|full|first|last|given|family|middle|nick)?name|emails?|(email|is)?verified|phone|" +
    "photos?|picture|avatar(url)?|locale|language|timezone|v|(created|updated)(at)?|" +
    "(hashed)?password(hash)?|hash|salt|(access|refresh|id)?token)$",
);

const JWT = /eyJ[\w-]+\.(eyJ[\w-]+)\./;
/** A structure, a password hash, or what `String` makes of an object. */
const NO_ID = /^\s*[[{]|\$(2[abxy]?|argon2\w*|scrypt|pbkdf2[\w-]*)\$/;

/** Returns the id that a stored user most likely has, or "" if it has none. */
export function likelyId(user: unknown): string {
  if (typeof user !== "object") return user === true ? "" : String(user);
  const ids = ID_FIELDS.map((field) => (user as Fields)[field]);
  return String(ids.find((id) => typeof id === "string" || typeof id === "number") ?? "");
}

/** Returns the id of a stored user. It throws the reason if the id may be part of an identity, or a secret. */
export function certainId(stored: unknown): string {
  const user = parsed(stored);
  const fields = fieldsOf(user);
  // keycloak-connect stores its provider's whole answer, and knows only that one provider.
  const subject = claimsOf(fields.access_token).sub ?? claimsOf(fields.id_token).sub;
  const id = likelyId(user) || String(subject ?? "");
  if (!id) throw new Error("has no id");
  if (NO_ID.test(id) || JWT.test(id)) throw new Error("is not an id, and may hold a secret");
  const others = Object.keys(fields).filter((name) => !DESCRIPTIVE.test(name.replace(/[_-]/g, "").toLowerCase()));
  if (likelyId(user) && others.length > 0) throw new Error(`has ${others.join(", ")}, which may be part of the id`);
  return id;
}

/** Returns the provider's session, if the stored user holds an ID token or its claims. */
export function upstreamOf(stored: unknown): Upstream | undefined {
  const user = fieldsOf(stored);
  const { iss, sub, sid } = { ...user, ...claimsOf(user.id_token ?? user.idToken) } as Fields;
  if (typeof iss !== "string" || typeof sub !== "string") return undefined;
  return { issuer: iss, subject: sub, sid: typeof sid === "string" ? sid : undefined };
}

/** The application has verified the token before it stored it. */
function claimsOf(token: unknown): Fields {
  const payload = typeof token === "string" ? JWT.exec(token)?.[1] : undefined;
  return fieldsOf(Buffer.from(payload ?? "", "base64url").toString());
}

function fieldsOf(value: unknown): Fields {
  const object = parsed(value);
  return typeof object === "object" ? (object as Fields) : {};
}

/** Some applications store a user as JSON text. */
function parsed(value: unknown): unknown {
  try {
    return typeof value === "string" && /^\s*\{/.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}
