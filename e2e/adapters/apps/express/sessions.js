// Chooses where the application keeps its sessions. Nothing else in it differs between the stores.
import { readFileSync } from "node:fs";

const { env } = process;
const cookie = env.LIFETIME_SECONDS ? { maxAge: env.LIFETIME_SECONDS * 1000 } : {};
const common = { name: env.COOKIE_NAME, cookie, secret: "not a secret", resave: false, saveUninitialized: false };

async function inSojourn() {
  const { sojourn } = await import("sojourn-express");
  return sojourn({
    ...common,
    url: env.SOJOURN_URL,
    apiKey: env.SOJOURN_API_KEY,
    apiKeyFile: env.SOJOURN_API_KEY_FILE,
    tls: env.SOJOURN_CA_FILE && { ca: readFileSync(env.SOJOURN_CA_FILE) },
    sharedLogin: env.SHARED_LOGIN === "1",
    passive: (req) => req.url.startsWith("/passive/"),
    namespace: env.NAMESPACE || undefined,
    timeout: env.SOJOURN_TIMEOUT_SECONDS && env.SOJOURN_TIMEOUT_SECONDS * 1000,
  });
}

async function inRedis(url) {
  const { default: session } = await import("express-session");
  const { RedisStore } = await import("connect-redis");
  const { createClient } = await import("redis");
  const middleware = session({ ...common, store: new RedisStore({ client: await createClient({ url }).connect() }) });
  if (env.TUNE_STOCK_STORE !== "1") return middleware;
  return (req, res, next) => {
    useDictionaryMode(req, res);
    middleware(req, res, next);
  };
}

/** Puts both objects into V8's dictionary mode, as the adapter does. That also speeds Express up. */
function useDictionaryMode(req, res) {
  const { url } = req;
  delete req.url;
  delete res.req;
  req.url = url;
  res.req = req;
}

/** A session that is never loaded, serialised or saved. Its methods are the ones that Passport calls. */
class UnstoredSession {
  #req;

  constructor(req, user) {
    this.#req = req;
    this.passport = { user };
  }

  regenerate(done) {
    done();
  }

  save(done) {
    this.#req.res.setHeader("Set-Cookie", `${env.COOKIE_NAME}=${this.passport.user}; Path=/; HttpOnly`);
    done();
  }
}

/** The benchmark's upper limit. The cookie's value is taken for the user's name, so nothing is looked up. */
function withoutStore() {
  return (req, res, next) => {
    useDictionaryMode(req, res);
    req.session = new UnstoredSession(req, req.headers.cookie?.slice(env.COOKIE_NAME.length + 1));
    next();
  };
}

const stores = { stock: () => inRedis(env.STOCK_REDIS_URL), none: withoutStore };

export const sessions = await (stores[env.STORE] ?? inSojourn)();
