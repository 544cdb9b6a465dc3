// The Express application that the suite in e2e/adapters drives.
import { promisify } from "node:util";
import express from "express";
import passport from "passport";
import { Strategy } from "passport-local";
import { describeLogin, devices, logoutEverywhere, logoutOthers, recordSecondFactor } from "sojourn-express";
import { WebSocketServer } from "ws";
import { sessions } from "./sessions.js";

passport.use(new Strategy((name, password, done) => done(null, password === "secret" && { name })));
passport.serializeUser((user, done) => done(null, user.name));
passport.deserializeUser((name, done) => done(null, { name }));

const call = (object, method, ...args) => promisify(object[method]).call(object, ...args);
const loggedIn = (req, res, next) => (req.isAuthenticated() ? next() : res.sendStatus(401));
const impersonating = (req, res, next) => (req.session.impersonator ? loggedIn(req, res, next) : res.sendStatus(401));

const app = express();
app.use(sessions);
app.use(passport.session());
app.use(async (req, _res, next) => {
  if (req.query.hold) await (await fetch(`${process.env.HOLD_URL}/${req.query.hold}`)).arrayBuffer();
  next();
});

app.get("/private", loggedIn, (req, res) => res.type("text").send(req.user.name));
app.get("/plain", (_req, res) => res.send("ok"));
app.get("/id", (req, res) => res.send(req.sessionID));
app.get(["/me", "/passive/me"], (req, res) => {
  const attributes = Object.entries(req.session).filter(([name]) => name.startsWith("my_"));
  res.json({ user: req.user?.name ?? null, attributes: Object.fromEntries(attributes) });
});
app.get("/devices", loggedIn, async (req, res) => res.json(await devices(req)));

app.use(express.urlencoded({ limit: "1mb" }));

/** Adds a POST route that answers 204 when its last handler has finished. */
function action(path, ...handlers) {
  const work = handlers.pop();
  app.post(path, ...handlers, async (req, res) => {
    await work(req);
    if (req.query.then === "crash") throw new Error("The test asked for a crash.");
    if (req.query.then === "redirect") res.redirect("/me");
    else res.sendStatus(204);
  });
}

function set(req) {
  req.session[req.body.name] = JSON.parse(req.body.value);
}

function setLifetime(req) {
  if (req.body.seconds) req.session.cookie.maxAge = req.body.seconds * 1000;
}

action(["/set", "/passive/set"], set);
action("/append", (req) => req.session[req.body.name].push(JSON.parse(req.body.value)));
action("/remove", (req) => delete req.session[req.body.name]);
action("/set-unserializable", (req) => {
  req.session[req.body.name] = 1n;
});
action("/timeout", setLifetime);
action("/login", passport.authenticate("local", { keepSessionInfo: true }), setLifetime);
action("/destroy", (req) => call(req.session, "destroy"));
action("/impersonate", loggedIn, async (req) => {
  const impersonator = req.user.name;
  if (process.env.STORE !== "stock") describeLogin(req, { impersonation: true });
  await call(req, "login", { name: req.body.username });
  req.session.impersonator = impersonator;
});
action("/stop-impersonating", impersonating, (req) => call(req, "login", { name: req.session.impersonator }));
action("/logout", (req) => call(req, "logout"));
action("/logout-and-set", async (req) => {
  await call(req, "logout");
  set(req);
});
action("/second-factor", async (req) => {
  await recordSecondFactor(req, req.body.method);
  req.session.my_verified = true;
});
action("/remember-cookie", (req) => {
  req.session.my_header = req.headers.cookie;
});
action("/change-id", loggedIn, async (req) => {
  const data = { ...req.session };
  await call(req.session, "regenerate");
  Object.assign(req.session, data);
});
action("/logout-others", loggedIn, logoutOthers);
action("/logout-everywhere", loggedIn, logoutEverywhere);

app.post("/stream", (req, res) => {
  set(req);
  res.write("first\n");
  setImmediate(() => res.end("last\n"));
});

const server = app.listen(process.env.PORT, "127.0.0.1", (error) => {
  if (error) throw error;
});

const sockets = new WebSocketServer({ noServer: true });
server.on("upgrade", (req, connection, head) =>
  sessions(req, {}, () => {
    const name = req.session?.passport?.user;
    if (!name) return connection.end("HTTP/1.1 401 Unauthorized\r\n\r\n");
    sockets.handleUpgrade(req, connection, head, (socket) => socket.on("message", () => socket.send(name)));
  }),
);
