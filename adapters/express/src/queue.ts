import { asSojournError, type SojournError } from "./errors";

export type Step = () => Promise<unknown>;
export type Callback = (error?: Error) => void;

/** The codes with which Sojourn refuses a login. An application may answer them as it likes. */
export const REFUSALS = ["user_locked", "session_limit", "session_not_found"];

/** Runs one request's operations on its session in order, and remembers how they failed. */
export class Queue {
  /** Settles when the operations under way have finished. */
  busy: Promise<void> | undefined;
  /** The latest failure. */
  failure: SojournError | undefined;
  /** A failure that no successful response may hide, even if a callback ignored it. */
  fatal: SojournError | undefined;

  /** `undo` drops the changes that a failed step did not save. */
  constructor(
    private readonly undo: () => void,
    private readonly log: (message: string) => void,
  ) {}

  /** The callback runs outside the promise, so that what it throws is not taken for the step's failure. */
  perform(step: Step, callback?: Callback): void {
    this.run(step, callback !== undefined).then(
      () => callback && process.nextTick(callback),
      (error: SojournError) => (callback ? process.nextTick(callback, error) : this.log(error.message)),
    );
  }

  /** With `hasCallback` the application gets the error, and so can answer a refused login in its own way. */
  run<T>(step: () => Promise<T>, hasCallback: boolean): Promise<T> {
    const result = (this.busy ?? Promise.resolve()).then(step).catch((thrown: unknown) => {
      const failure = this.record(thrown, hasCallback);
      this.undo();
      throw failure;
    });
    const settle = (): void => {
      if (this.busy === busy) this.busy = undefined;
    };
    const busy = result.then(settle, settle);
    this.busy = busy;
    return result;
  }

  record(thrown: unknown, hasCallback: boolean): SojournError {
    this.failure = asSojournError(thrown);
    if (!(hasCallback && REFUSALS.includes(this.failure.code))) this.fatal ??= this.failure;
    return this.failure;
  }
}
