import { readFileSync } from "node:fs";
import { messageOf } from "./errors";
import { checkUsage, type SojournOptions } from "./options";

const REREAD_AFTER_MS = 5000;

/** Returns a function that gives the API key. A key's file is read again every few seconds, or at once if `fresh`. */
export function keySource(options: SojournOptions): (fresh?: boolean) => string {
  checkUsage(options.apiKey || options.apiKeyFile, "set the option apiKey or apiKeyFile.");
  checkUsage(!(options.apiKey && options.apiKeyFile), "set only one of the options apiKey and apiKeyFile.");
  let key = readKey(options);
  let readAt = performance.now();
  return (fresh) => {
    if (!fresh && performance.now() - readAt < REREAD_AFTER_MS) return key;
    readAt = performance.now();
    try {
      key = readKey(options);
    } catch {
      // A file that is being replaced can be missing or empty for a moment, so the last key stays.
    }
    return key;
  };
}

function readKey({ apiKey, apiKeyFile }: SojournOptions): string {
  let key: string;
  try {
    key = (apiKeyFile ? readFileSync(apiKeyFile, "utf8") : String(apiKey)).trim();
  } catch (error) {
    checkUsage(false, `apiKeyFile cannot be read: ${messageOf(error)}.`);
  }
  checkUsage(/^[ -~]+$/.test(key), `${apiKeyFile ? "apiKeyFile" : "apiKey"} must hold one line of printable ASCII.`);
  return key;
}
