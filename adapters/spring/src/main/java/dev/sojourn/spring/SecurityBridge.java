package dev.sojourn.spring;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What sessions need from Spring Security. The defaults serve an application that does not have it. */
interface SecurityBridge {

    /**
     * How a user logged in.
     *
     * @param authenticated whether Spring Security has checked the user's credentials in this request
     * @param upstream the session at the user's OpenID provider, or nothing
     */
    record Login(boolean authenticated, List<String> methods, Map<String, String> upstream) {

        /** Says whether this is a further factor: it has several methods, or one that the session lacks. */
        boolean continues(@Nullable StoredSession session) {
            return session != null && !methods.isEmpty() && (methods.size() > 1
                    || !(session.fields().get("authMethods") instanceof List<?> recorded && recorded.containsAll(methods)));
        }

        Map<String, Object> fields() {
            return upstream.containsKey("issuer") ? Map.of("authMethods", methods, "upstream", upstream) : Map.of("authMethods", methods);
        }
    }

    /** Describes the login in a security context, or returns null. {@code checked} is what this request has authenticated. */
    default @Nullable Login loginOf(@Nullable Object context, @Nullable Object checked) {
        return null;
    }

    default boolean canLoadUsers() {
        return false;
    }

    /** Returns the name of the user who is logged in by a security context. */
    default @Nullable String nameOf(@Nullable Object context) {
        return null;
    }

    /** Returns a security context for a user whom another application has logged in. */
    default @Nullable Object contextFor(String principalName) {
        return null;
    }

    /** Returns the exception that makes a login fail in the ordinary way. */
    default RuntimeException failedLogin(SessionRefusedException refusal) {
        return refusal;
    }

    default void idChanged(String oldId, String newId) {
    }
}
