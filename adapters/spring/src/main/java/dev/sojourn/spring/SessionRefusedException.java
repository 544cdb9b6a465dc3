package dev.sojourn.spring;

/** Sojourn will not make a session for a user. */
public final class SessionRefusedException extends RuntimeException {

    /** Why there is no session. */
    public enum Reason {
        LOCKED("This account is locked."),
        LIMIT("This account has too many sessions."),
        INVALID_USER("This user name cannot have a session."),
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
