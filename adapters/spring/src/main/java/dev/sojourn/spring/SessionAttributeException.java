package dev.sojourn.spring;

import org.jspecify.annotations.Nullable;

/** An attribute is too large or cannot be serialised. The stored session is as it was. */
public final class SessionAttributeException extends RuntimeException {

    SessionAttributeException(String name, String problem, @Nullable Throwable cause) {
        super("The session attribute '"
                + name.replaceAll("\\p{Cntrl}", "?").replaceAll("sjn_[\\w-]+", "(a token)") + "' " + problem, cause);
    }
}
