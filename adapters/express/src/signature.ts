import { unescape as decode } from "node:querystring";
import { sign, unsign } from "cookie-signature";
import { demand, type SojournOptions } from "./options";

export const isToken = (value: string): boolean => value.startsWith("sjn_");

/** express-session's cookie values, `s:<id>.<signature>`, under the application's secrets. */
export class Signer {
  readonly #secrets: string[];

  constructor({ secret, signCookie, moveFrom }: SojournOptions) {
    this.#secrets = [secret || []].flat() as string[];
    demand(this.#secrets.length > 0 || !(signCookie || moveFrom), "moveFrom and signCookie need the option secret.");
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

  /** A session was imported under one secret, and its browser may hold the cookie of another. */
  variants(cookie: string): string[] {
    const id = this.idOf(cookie);
    return id && !isToken(id) ? [...new Set([cookie, ...this.cookiesOf(id)])] : [cookie];
  }
}
