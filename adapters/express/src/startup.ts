import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { dirname } from "node:path";
import { checkUsage, type SojournOptions } from "./options";

const USER_PATH_NEEDED =
  'set the option userPath to where req.session holds the logged-in user, such as "userId", "user.id" or ' +
  '"passport.user", or to false if nobody logs in. Without it, locks and revocations could not reach a user.';
/** Node publishes each server that is about to listen here. */
export const LISTENING = "tracing:net.server.listen:asyncStart";

/**
 * Stops an application that has neither Passport nor `userPath`. One that has Passport installed may load it later, so
 * it is checked when it listens. Returns that check, for the requests of an application that listens already.
 */
export function requireUserPath({ userPath }: SojournOptions): () => void {
  let known = userPath !== undefined || passportIsLoaded();
  checkUsage(known || passportIsInstalled(), USER_PATH_NEEDED);
  const check = (): void => {
    unsubscribe(LISTENING, check);
    known ||= passportIsLoaded();
    checkUsage(known, USER_PATH_NEEDED);
  };
  if (known) return () => {};
  subscribe(LISTENING, check);
  return check;
}

function passportIsLoaded(): boolean {
  return Object.keys(require.cache ?? {}).some((path) => /[\\/]passport[\\/]lib[\\/]authenticator\.js$/.test(path));
}

function passportIsInstalled(): boolean {
  try {
    return Boolean(require.resolve("passport", { paths: [process.cwd(), dirname(process.argv[1] ?? ".")] }));
  } catch {
    return false;
  }
}

const KNOWN = new Set(
  `url apiKey apiKeyFile tls timeout policy namespace userPath toUserId sharedLogin fromUserId passive
  eventAttributes log moveFrom signCookie name key cookie proxy rolling unset saveUninitialized store secret resave genid
  cookie.maxAge cookie.expires cookie.domain cookie.path cookie.httpOnly cookie.secure cookie.sameSite
  cookie.partitioned cookie.priority`.split(/\s+/),
);

/** Returns a sentence for each option that is set and has no effect. */
export function ineffectiveOptions(options: SojournOptions): string[] {
  const { signCookie, moveFrom, sharedLogin, userPath } = options;
  const reasons: Record<string, string | false> = {
    secret: !signCookie && !moveFrom && "a token needs no signature. Keep it if sessions were moved over",
    resave: "only changed values are written",
    genid: "Sojourn makes the ids",
    fromUserId: !sharedLogin && "it needs sharedLogin: true",
    toUserId: userPath === false && "userPath is false",
  };
  const cookie = Object.entries(options.cookie ?? {}).map(([name, value]) => [`cookie.${name}`, value] as const);
  return [...Object.entries(options), ...cookie].flatMap(([name, value]) => {
    const reason = KNOWN.has(name) ? value && reasons[name] : value !== undefined && "there is no such option";
    return reason ? `the option ${name} has no effect${name === "secret" ? " on new sessions" : ""}: ${reason}` : [];
  });
}
