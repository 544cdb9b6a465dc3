package dev.sojourn.spring;

/** Sojourn will not make a session for a user. */
public final class SessionRefusedException extends RuntimeException {

    /** Why there is no session. */
    public enum Reason {
        /** The user is locked. */
        LOCKED("This account is locked."),
        /** The user has as many sessions as the policy allows. */
        LIMIT("This account has too many sessions."),
        /** The name cannot be a Sojourn user id. */
        INVALID_USER("This user name cannot have a session."),
        /** The login has ended meanwhile, or there was none. */
        ENDED("Nobody is logged in.");

        private final String message;

        Reason(String message) {
            this.message = message;
        }
    }

    private final Reason reason;

    SessionRefusedException(Reason reason) {
        super(reason.message);
        this.reason = reason;
    }

    public Reason getReason() {
        return reason;
    }
}
