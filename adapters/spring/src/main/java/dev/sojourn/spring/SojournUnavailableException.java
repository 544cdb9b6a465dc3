package dev.sojourn.spring;

import org.jspecify.annotations.Nullable;

/** Sojourn could not answer. A write may or may not have happened. The request gets a 503 and keeps its cookie. */
public final class SojournUnavailableException extends RuntimeException {

    /** Whether Sojourn answered with a 4xx status, and so changed nothing. */
    final boolean refused;

    SojournUnavailableException(String message, @Nullable Throwable cause) {
        super(message, cause);
        this.refused = false;
    }

    SojournUnavailableException(int status, String problem) {
        super("Sojourn answered " + status + " " + problem);
        this.refused = status / 100 == 4;
    }
}
