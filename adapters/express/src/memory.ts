import type { RequestHandler } from "express";
import { checkUsage, type SojournOptions, savesUninitialized } from "./options";
import type { SessionStore } from "./session";

/** The URL that `startSojourn` gives tests on a machine without Sojourn. */
export const MEMORY_URL = "memory:";

/** Returns express-session on its memory store. */
export function inMemory(options: SojournOptions): RequestHandler & { store: SessionStore } {
  checkUsage(process.env.NODE_ENV !== "production", `the url ${MEMORY_URL} is for tests, and NODE_ENV is production.`);
  let session: ((options: object) => RequestHandler) & { MemoryStore: new () => SessionStore };
  try {
    session = require("express-session");
  } catch {
    checkUsage(false, "tests need the programs sojourn and redis-server on the PATH, or the package express-session.");
  }
  const memory = new session.MemoryStore();
  // Libraries hold the application's own store, so that object has to lead to the same sessions.
  const store = (options.store ?? memory) as SessionStore;
  for (const name of ["get", "set", "destroy", "touch"] as const) Reflect.set(store, name, memory[name].bind(memory));
  const [secret, saveUninitialized] = [options.secret ?? "test", savesUninitialized(options)];
  return Object.assign(session({ ...options, secret, saveUninitialized, resave: false, store: memory }), { store });
}
