import type { ServerResponse } from "node:http";
import { getDefaultHighWaterMark } from "node:stream";

type Method = (...args: unknown[]) => unknown;
type Output = "writeHead" | "flushHeaders" | "write" | "end";
type State = "unsent" | "sending" | "held" | "ended" | "failed";

const OUTPUTS: Output[] = ["writeHead", "flushHeaders", "write", "end"];
const HEADER_SETTERS = ["setHeader", "appendHeader", "removeHeader"];

/** The headers that describe a dropped answer. Others, such as those of CORS, apply to the error too. */
const ANSWER_HEADERS = /^(content-(?!security)|etag|last-modified|location|set-cookie|transfer-encoding|expires)/;
const TEXT_HEADERS = {
  "Content-Type": "text/plain; charset=utf-8",
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-store",
};

export interface OutputHooks {
  /** Called before the first output, and before `end`. A promise holds the response until it settles. */
  beforeOutput(status: number): Promise<unknown> | undefined;
  /** Gets what the promise or the held output threw, because the call that made that output has returned. */
  outputFailed(error: unknown): void;
}

/** Wraps a response's output methods, so that the output can be buffered until a promise settles. */
export class ResponseGate {
  readonly #methods: Record<string, Method | undefined>;
  readonly #original: Partial<Record<Output, Method>> = {};
  #state: State = "unsent";
  #held: [Method, unknown[]][] = [];
  #heldBytes = 0;
  #heldEnd = false;
  /** Undoes what `#hold` did to the response. */
  #restore = (): void => {};

  constructor(
    private readonly res: ServerResponse,
    private readonly hooks: OutputHooks,
  ) {
    this.#methods = res as unknown as Record<string, Method | undefined>;
    for (const name of OUTPUTS) {
      // WebSocket servers run middleware with a response that lacks some of these.
      this.#original[name] = this.#methods[name];
      if (this.#original[name]) this.#methods[name] = (...args) => this.#output(name, args);
    }
  }

  /** Drops what is held and all that follows. Answers with the text, or cuts off an answer that has begun. */
  fail(status: number, headers: Record<string, string>, text: string): void {
    const { res } = this;
    this.#restore();
    this.#state = "sending";
    if (res.headersSent) {
      res.destroy();
    } else {
      for (const name of res.getHeaderNames?.() ?? []) {
        if (ANSWER_HEADERS.test(name)) res.removeHeader(name);
      }
      res.statusMessage = "";
      this.#original.writeHead?.call(res, status, {
        ...headers,
        ...TEXT_HEADERS,
        "Content-Length": Buffer.byteLength(text),
      });
      this.#original.end?.call(res, text);
    }
    this.#state = "failed";
    for (const [, args] of this.#held.splice(0)) failCallback(args);
  }

  #output(name: Output, args: unknown[]): unknown {
    if (this.#state === "unsent" || (this.#state === "sending" && name === "end")) {
      this.#state = name === "end" ? "ended" : "sending";
      const wait = this.hooks.beforeOutput(name === "writeHead" ? Number(args[0]) : this.res.statusCode);
      if (wait) this.#hold(wait);
    }
    if (this.#state === "held") return this.#buffer(name, args);
    if (this.#state !== "failed") return this.#original[name]?.apply(this.res, args);
    failCallback(args);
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
    this.#restore = () => {
      restore();
      res.statusCode = statusCode;
      this.#restore = () => {};
    };
    wait.then(() => this.#release(resumeAs)).catch((error: unknown) => this.hooks.outputFailed(error));
  }

  #buffer(name: Output, args: unknown[]): unknown {
    // Middleware that looks at Node's private state, and not at headersSent, asks for the headers again.
    if (this.#heldEnd || (name === "writeHead" && this.#held.length > 0)) failCallback(args);
    else this.#held.push([(...same) => this.#output(name, same), args]);
    this.#heldEnd ||= name === "end";
    if (name !== "write") return this.res;
    // Backpressure begins only at the high-water mark, so the wrapped stream will apply it too, and will emit "drain"
    // itself. That matters because the compression middleware moves the "drain" listeners to its own stream.
    this.#heldBytes += (args[0] as { length?: number } | null)?.length ?? 0;
    return this.#heldBytes <= getDefaultHighWaterMark(false);
  }

  #release(state: State): void {
    this.#restore();
    this.#state = state;
    const needsDrain = this.#heldBytes > getDefaultHighWaterMark(false);
    this.#heldBytes = 0;
    this.#heldEnd = false;
    const results = this.#held.splice(0).map(([method, args]) => method.apply(this.res, args));
    if (needsDrain && !results.includes(false)) this.res.emit("drain");
  }
}

/** Calls the callback of a write that will never happen, so that nothing needsRequest for it. */
function failCallback(args: unknown[]): void {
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
