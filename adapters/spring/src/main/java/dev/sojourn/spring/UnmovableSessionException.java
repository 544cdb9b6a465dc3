package dev.sojourn.spring;

/** A session of Spring Session's cannot be imported, and stays where it is. The message holds neither its id nor a value. */
final class UnmovableSessionException extends RuntimeException {

    UnmovableSessionException(String reason) {
        super(reason.replaceAll("\\p{Cntrl}", "?"));
    }
}
