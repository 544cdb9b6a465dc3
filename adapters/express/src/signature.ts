import { createHmac, timingSafeEqual } from "node:crypto";
import { unescape as decode } from "node:querystring";
import { sign, unsign } from "cookie-signature";
import { checkUsage, type SojournOptions } from "./options";

const PUBLIC_ID = /^\w{14}/;

export const isToken = (value: string): boolean => value.startsWith("sjn_");

/** express-session's cookie values, `s:<id>.<signature>`, under the application's secrets. */
export class Signer {
  readonly #secrets: string[];
  readonly #signsIds: boolean;

  constructor({ secret, signCookie, moveFrom }: SojournOptions) {
    this.#secrets = [secret || []].flat() as string[];
    this.#signsIds = Boolean(signCookie);
    checkUsage(
      this.#secrets.length > 0 || !(signCookie || moveFrom),
      "moveFrom and signCookie need the option secret.",
    );
  }

  /** Returns the id's cookie under each secret, the current one first. */
  cookiesOf(id: string): string[] {
    return this.#secrets.map((secret) => encodeURIComponent(`s:${sign(id, secret)}`));
  }

  /** Returns the id in a cookie that has a valid signature, or the cookie itself if that is a bare token. */
  idOf(cookie: string): string | undefined {
    if (isToken(cookie)) return cookie;
    const signed = /^s:(.*)/.exec(decode(cookie.replace(/^"(.*)"$/, "$1")))?.[1];
    return this.#secrets.map((secret) => signed && unsign(signed, secret)).find(Boolean) || undefined;
  }

  /**
   * Returns `req.sessionID` for a session's public id. Libraries such as passport.socketio show the store whatever id a
   * browser sends, so it must not be one that lists and events show. The oldest secret keeps it when another is added.
   */
  sessionIdOf(publicId: string, secret = this.#secrets.at(-1)): string {
    if (!this.#signsIds || !secret) return publicId;
    return publicId + createHmac("sha256", secret).update(`id ${publicId}`).digest("base64url").slice(0, 18);
  }

  /** The reverse of `sessionIdOf`. */
  publicIdOf(sessionId: string): string | undefined {
    const [publicId] = PUBLIC_ID.exec(sessionId) ?? [];
    const given = Buffer.from(sessionId);
    const matches = (secret?: string): boolean => {
      const wanted = Buffer.from(this.sessionIdOf(String(publicId), secret));
      return wanted.length === given.length && timingSafeEqual(wanted, given);
    };
    return publicId && (this.#signsIds ? this.#secrets.some(matches) : matches()) ? publicId : undefined;
  }

  /** A session was imported under one secret, and its browser may hold the cookie of another. */
  variants(cookie: string): string[] {
    const id = this.idOf(cookie);
    return id && !isToken(id) ? [...new Set([cookie, ...this.cookiesOf(id)])] : [cookie];
  }
}
