import { isAsyncFunction } from "node:util/types";
import { Namespace } from "./attributes";
import { Batcher, MAX_COMMITS } from "./batch";
import type { Protocol } from "./browser";
import { Client } from "./client";
import { Cookies } from "./cookie";
import { Ledger } from "./ledger";
import { Lifetimes } from "./lifetime";
import { digest } from "./mirror";
import { OldStore } from "./old-store";
import { checkUsage, type SojournOptions, savesUninitialized, signsCookie, warnOnce } from "./options";
import { Signer } from "./signature";
import { UserField } from "./user";

/** The old store's records, and what the new instances know of them. */
export interface Move {
  store: OldStore;
  ledger: Ledger;
}

/** What all requests of one middleware share. */
export interface Context {
  options: SojournOptions;
  client: Client;
  protocol: Protocol;
  cookies: Cookies;
  signer: Signer;
  namespace: Namespace;
  user: UserField;
  lifetimes: Lifetimes;
  /** Present while sessions move over. */
  move: Move | undefined;
  log: (message: string) => void;
  warn: (warning: string) => void;
}

/** It throws if a setting is missing or wrong. */
export function contextOf(given: SojournOptions): Context {
  const options = { ...given, saveUninitialized: savesUninitialized(given), signCookie: signsCookie(given) };
  const { namespace = "express", unset = "keep", log = console.error, passive = Boolean, store = {} } = options;
  const { sharedLogin = false, eventAttributes = "none" } = options;
  const client = new Client(options);
  checkUsage(/^[\w.-]+$/.test(namespace), "the option namespace must be letters, digits, dots, dashes or underscores.");
  checkUsage(unset === "keep" || unset === "destroy", 'the option unset must be "destroy" or "keep".');
  checkUsage(typeof log === "function", "the option log must be a function.");
  checkUsage(
    typeof passive === "function" && !isAsyncFunction(passive),
    "the option passive must be a function, not async.",
  );
  checkUsage(typeof store === "object", "the option store must be an object.");
  checkUsage(typeof sharedLogin === "boolean", "the option sharedLogin must be true or false.");
  checkUsage(/^(none|final|all)$/.test(eventAttributes), "the option eventAttributes must be none, final or all.");
  const protocol: Protocol = {
    reads: new Batcher(client, { method: "POST", path: "/v1/browser/read" }),
    commits: new Batcher(client, { method: "POST", path: "/v1/browser/commit", repeats: true }, MAX_COMMITS),
    watches: new Batcher(client, { method: "POST", path: "/v1/browser/watch" }),
    settings: { namespace, sharedLogin, eventAttributes },
  };
  const signer = new Signer(options);
  const old = options.moveFrom && new OldStore(options.moveFrom, client.timeout);
  const marksOf = (id: string): string[] => signer.cookiesOf(id).map((cookie) => digest(`${namespace} ${cookie}`));
  return {
    options,
    client,
    protocol,
    cookies: new Cookies(options),
    signer,
    namespace: new Namespace(namespace),
    user: new UserField(options),
    lifetimes: new Lifetimes(client, options),
    move: old ? { store: old, ledger: new Ledger(old, marksOf) } : undefined,
    log,
    warn: warnOnce(log),
  };
}
