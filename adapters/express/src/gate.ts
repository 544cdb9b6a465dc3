import type { ServerResponse } from "node:http";
import { getDefaultHighWaterMark } from "node:stream";

type Method = (...args: unknown[]) => unknown;
type Output = "writeHead" | "flushHeaders" | "write" | "end";
/** Nothing sent; sending; waiting for the keeper; past `end`; failed. */
type State = "fresh" | "open" | "held" | "ended" | "shut";

const OUTPUTS: Output[] = ["writeHead", "flushHeaders", "write", "end"];
const HEADER_SETTERS = ["setHeader", "appendHeader", "removeHeader"];

/** The headers that describe the answer that is dropped. Others, such as CORS's, suit the error too. */
const ANSWER_HEADERS = /^(content-(?!security)|etag|last-modified|location|set-cookie|transfer-encoding|expires)/;
const TEXT_HEADERS = {
  "Content-Type": "text/plain; charset=utf-8",
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-store",
};

export interface Gatekeeper {
  /** Asked before the first output, and before `end`. A promise holds the response until it settles. */
  beforeOutput(status: number): Promise<unknown> | undefined;
  /** Gets what the promise or the held output threw, since the caller of that output has moved on. */
  outputFailed(error: unknown): void;
}

/** Stands between an application and its response, and can hold back everything that the application sends. */
export class Gate {
  readonly #methods: Record<string, Method | undefined>;
  readonly #inner: Partial<Record<Output, Method>> = {};
  #state: State = "fresh";
  #held: [Method, unknown[]][] = [];
  #heldBytes = 0;
  #heldEnd = false;
  #owesDrain = false;
  /** Undoes what `#hold` did to the response. */
  #thaw = (): void => {};

  constructor(
    private readonly res: ServerResponse,
    private readonly keeper: Gatekeeper,
  ) {
    this.#methods = res as unknown as Record<string, Method | undefined>;
    for (const name of OUTPUTS) {
      // WebSocket servers run middleware with a response that lacks some of these.
      this.#inner[name] = this.#methods[name];
      if (this.#inner[name]) this.#methods[name] = (...args) => this.#output(name, args);
    }
  }

  /** Drops what is held and all that follows. Answers with the text, or cuts off an answer that has begun. */
  fail(status: number, headers: Record<string, string>, text: string): void {
    const { res } = this;
    this.#thaw();
    this.#state = "open";
    if (res.headersSent) {
      res.destroy();
    } else {
      for (const name of res.getHeaderNames?.() ?? []) {
        if (ANSWER_HEADERS.test(name)) res.removeHeader(name);
      }
      res.statusMessage = "";
      this.#inner.writeHead?.call(res, status, {
        ...headers,
        ...TEXT_HEADERS,
        "Content-Length": Buffer.byteLength(text),
      });
      this.#inner.end?.call(res, text);
    }
    this.#state = "shut";
    for (const [, args] of this.#held.splice(0)) callBack(args);
  }

  #output(name: Output, args: unknown[]): unknown {
    if (this.#state === "fresh" || (this.#state === "open" && name === "end")) {
      this.#state = name === "end" ? "ended" : "open";
      const wait = this.keeper.beforeOutput(name === "writeHead" ? Number(args[0]) : this.res.statusCode);
      if (wait) this.#hold(wait);
    }
    if (this.#state === "held") return this.#keep(name, args);
    if (this.#state !== "shut") return this.#inner[name]?.apply(this.res, args);
    callBack(args);
    return name === "write" ? false : this.res;
  }

  // The rest of the class holds a response. To the application it must look as if its output had left.

  #hold(wait: Promise<unknown>): void {
    const { res } = this;
    const { statusCode } = res;
    const resumeAs = this.#state;
    this.#state = "held";
    const { flush } = this.#methods; // of the compression middleware
    const restore = override(res, {
      headersSent: { get: () => true },
      writableEnded: { get: () => this.#heldEnd },
      ...Object.fromEntries(HEADER_SETTERS.map((name) => [name, { value: () => res, writable: true }])),
      ...(flush && { flush: { value: () => this.#held.push([flush, []]), writable: true } }),
    });
    this.#thaw = () => {
      restore();
      res.statusCode = statusCode;
      this.#thaw = () => {};
    };
    wait.then(() => this.#release(resumeAs)).catch((error: unknown) => this.keeper.outputFailed(error));
  }

  #keep(name: Output, args: unknown[]): unknown {
    // Middleware that looks at Node's private state, and not at headersSent, asks for the headers again.
    if (this.#heldEnd || (name === "writeHead" && this.#held.length > 0)) callBack(args);
    else this.#held.push([(...same) => this.#output(name, same), args]);
    this.#heldEnd ||= name === "end";
    if (name !== "write") return this.res;
    // A writer is paused only once enough is held for the layers below to pause it too. They then
    // announce "drain" themselves, which matters because compression moves the listeners to its own stream.
    this.#heldBytes += (args[0] as { length?: number } | null)?.length ?? 0;
    this.#owesDrain = this.#heldBytes > getDefaultHighWaterMark(false);
    return !this.#owesDrain;
  }

  #release(state: State): void {
    this.#thaw();
    this.#state = state;
    const owesDrain = this.#owesDrain;
    [this.#heldBytes, this.#heldEnd, this.#owesDrain] = [0, false, false];
    const results = this.#held.splice(0).map(([method, args]) => method.apply(this.res, args));
    if (owesDrain && !results.includes(false)) this.res.emit("drain");
  }
}

/** Calls the callback of a write that will never happen, so that nothing waits for it. */
function callBack(args: unknown[]): void {
  const callback = args.at(-1);
  if (typeof callback === "function") process.nextTick(callback, new Error("sojourn: the response has ended"));
}

/** Replaces an object's properties, and returns the function that puts them back. */
function override(target: object, properties: PropertyDescriptorMap): () => void {
  const before = Object.keys(properties).map((name) => [name, Object.getOwnPropertyDescriptor(target, name)] as const);
  for (const [name] of before) Object.defineProperty(target, name, { ...properties[name], configurable: true });
  return () => {
    for (const [name, original] of before) {
      if (original) Object.defineProperty(target, name, original);
      else Reflect.deleteProperty(target, name);
    }
  };
}
