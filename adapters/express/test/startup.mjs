import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { directory, url } from "./scene.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));

/** Runs a program in which `load` finds this package and its development dependencies. */
function run(program, { cwd = root, env = {} } = {}) {
  const head = `const load = require("node:module").createRequire(${JSON.stringify(root)});
    const { sojourn } = load("sojourn-express"), settings = { url: "${url}", apiKey: "dev" };`;
  return new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, ...env } };
    execFile(process.execPath, ["--eval", head + program], options, (error, stdout, stderr) =>
      resolve({ failed: Boolean(error), output: stdout + stderr }),
    );
  });
}

const LISTEN = `require("node:http").createServer().listen(0, "127.0.0.1", function () { this.close(); });`;

describe("an application's start", { concurrency: true }, () => {
  for (const [what, program, cwd, starts] of [
    ["without Passport", "sojourn(settings);", directory, false],
    ["with Passport installed and unused", "sojourn(settings);", root, false],
    ["with Passport loaded afterwards", `sojourn(settings); load("passport");`, root, true],
    ["with userPath", `sojourn({ ...settings, userPath: "userId" });`, directory, true],
    ["with no users", "sojourn({ ...settings, userPath: false });", directory, true],
    ["while Sojourn is down", `sojourn({ ...settings, userPath: false, url: "${url}/elsewhere" });`, root, true],
  ]) {
    it(`${starts ? "succeeds" : "fails"} ${what}`, async () => {
      const { failed, output } = await run(program + LISTEN, { cwd });
      assert.deepEqual([failed, /set the option userPath/.test(output)], [!starts, !starts], output);
    });
  }
});

describe("startSojourn", { concurrency: true }, () => {
  const program = `load("sojourn-express/testing").startSojourn().then(async ({ real }) => {
    const sessions = sojourn({ url: process.env.SOJOURN_URL, apiKey: process.env.SOJOURN_API_KEY, userPath: false });
    const server = require("node:http").createServer((req, res) =>
      sessions(req, res, () => res.end(String(req.session.n = (req.session.n ?? 0) + 1))));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    const address = "http://127.0.0.1:" + server.address().port;
    const cookie = (await fetch(address)).headers.get("set-cookie").split(";")[0];
    console.log("real", real, "count", await (await fetch(address, { headers: { cookie } })).text());
    server.close().closeAllConnections();
  });`;

  it("ignores the developer's own store, and lets tests end without a call to stop", async () => {
    const { output } = await run(program, { env: { SOJOURN_REDIS_URL: "not a URL" } });
    assert.match(output, /real true count 2/);
  });

  it("falls back to the memory store, but not in production", async () => {
    const env = { PATH: "", SOJOURN_BINARY: "" };
    assert.match((await run(program, { env })).output, /real false count 2.*use the memory store/s);
    assert.match((await run(program, { env: { ...env, NODE_ENV: "production" } })).output, /is for tests/);
  });
});
