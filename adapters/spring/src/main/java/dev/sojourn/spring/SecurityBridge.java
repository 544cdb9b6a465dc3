package dev.sojourn.spring;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** What sessions need from Spring Security. The defaults serve an application that does not have it. */
interface SecurityBridge {

    /**
     * How a user logged in.
     *
     * @param authenticated whether Spring Security has checked the user's credentials in this request
     * @param upstream the session at the user's OpenID provider, or nothing
     * @param provenAt when the remember-me cookie was issued, if the login rests on one
     * @param impersonator the name of the user who has switched to this one
     */
    record Login(boolean authenticated, List<String> methods, Map<String, String> upstream, @Nullable Instant provenAt,
            @Nullable String impersonator) {

        static final Login NONE = new Login(false, List.of(), Map.of(), null, null);

        /** Says whether this is a further factor: it has several methods, or one that the session lacks. */
        boolean continues(StoredSession session) {
            List<?> recorded = (List<?>) session.fields().getOrDefault("authMethods", List.of());
            return methods.size() > 1 || !recorded.containsAll(methods);
        }
    }

    /** Describes the login in a security context that has a user. {@code checked} is what this request has authenticated. */
    default Login loginOf(Object context, @Nullable Object checked) {
        return Login.NONE;
    }

    /** Returns the name of the user who is logged in by a security context. */
    default @Nullable String nameOf(@Nullable Object context) {
        return null;
    }

    default @Nullable Object principalOf(@Nullable Object context) {
        return null;
    }

    /** Says whether the request already acts on an authentication, as it does with HTTP Basic although no login is stored. */
    default boolean isInForce(Object authentication) {
        return false;
    }

    /** Returns what makes a security context for a user whom another application has logged in, or null if nothing can. */
    default @Nullable Function<String, @Nullable Object> userLookup() {
        return null;
    }

    /** Returns the exception that makes a login fail in the ordinary way. */
    default RuntimeException failedLogin(SessionRefusedException refusal) {
        return refusal;
    }

    /** Takes the user out of a security context whose login was refused. */
    default void clear(Object context) {
    }

    default void idChanged(String oldId, String newId) {
    }
}
