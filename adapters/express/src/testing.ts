import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { MEMORY_URL } from "./memory";

export interface TestSojourn {
  url: string;
  apiKey: string;
  /** False if sessions are in express-session's memory store, without locks, devices and revocation. */
  real: boolean;
  stop(): Promise<void>;
}

export interface TestOptions {
  /** The program. The default is `SOJOURN_BINARY`, or else `sojourn` on the PATH. */
  binary?: string | undefined;
  /** False fails where the memory store would be used. */
  fallback?: boolean;
}

/**
 * Starts `sojourn dev` on free ports, and sets SOJOURN_URL and SOJOURN_API_KEY. If the program or the redis-server that
 * it starts is not installed, applications that get this URL use express-session's memory store.
 */
export async function startSojourn(options: TestOptions = {}): Promise<TestSojourn> {
  const { binary = process.env.SOJOURN_BINARY, fallback = true } = options;
  const missing = [binary ? [] : ["sojourn"], ["redis-server", "valkey-server"]].find(noneInstalled);
  if (missing && !fallback) throw new Error(`sojourn: ${missing[0]} is not on the PATH`);
  if (missing) console.error(`sojourn: ${missing[0]} is not on the PATH, so the tests use the memory store`);
  const { url, stop } = missing ? { url: MEMORY_URL, stop: async () => {} } : await startDev(binary || "sojourn");
  Object.assign(process.env, { SOJOURN_URL: url, SOJOURN_API_KEY: "dev" });
  return { url, apiKey: "dev", real: !missing, stop };
}

function noneInstalled(programs: string[]): boolean {
  const installed = (program: string): boolean =>
    (process.env.PATH ?? "").split(delimiter).some((directory) => existsSync(join(directory, program)));
  return programs.length > 0 && !programs.some(installed);
}

async function startDev(binary: string): Promise<Pick<TestSojourn, "url" | "stop">> {
  const directory = mkdtempSync(join(tmpdir(), "sojourn-"));
  const flags = ["--listen", "--ops-listen", "--forward-auth-listen"].map((flag) => `${flag}=127.0.0.1:0`);
  // A developer's own settings could point the tests at a real store.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("SOJOURN_")));
  const child = spawn(binary, ["dev", `--data-dir=${directory}`, ...flags], {
    env,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const kill = (): boolean => child.kill();
  process.once("exit", kill);

  let url = "";
  let log = "";
  let running = true;
  const closed = once(child, "close")
    .catch((error: Error) => (log += error.message))
    .then(() => {
      running = false;
      process.off("exit", kill);
      rmSync(directory, { recursive: true, force: true });
    });
  createInterface(child.stderr).on("line", (line) => {
    log = `${log}${line}\n`.slice(-4000);
    if (line.includes('"listener":"api"')) url ||= `http://${JSON.parse(line).addr}`;
  });
  while (running && !(url && (await answers(url)))) await sleep(25);
  if (!running) throw new Error(`sojourn: \`${binary} dev\` did not start:\n${log}`);

  // Tests that never call stop still end.
  const handles = [child, child.stderr as Socket];
  for (const handle of handles) handle.unref();
  const stop = (): Promise<void> => {
    for (const handle of handles) handle.ref();
    kill();
    return closed;
  };
  return { url, stop };
}

function answers(url: string): Promise<boolean> {
  return fetch(`${url}/v1/policies`, { headers: { Authorization: "Bearer dev" } }).then(
    (answer) => answer.text().then(() => answer.ok),
    () => false,
  );
}
