package dev.sojourn.spring;

/** Sojourn refuses a write because of the application's code or settings, so a retry would fail too. The message holds no secret. */
final class InvalidWriteException extends RuntimeException {

    InvalidWriteException(String message) {
        super(message);
    }
}
