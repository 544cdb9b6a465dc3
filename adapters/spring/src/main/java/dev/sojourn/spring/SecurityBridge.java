package dev.sojourn.spring;

import java.time.Instant;
import java.util.HashMap;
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
     * @param cookieIssuedAt when the remember-me cookie was issued, if the login rests on one
     * @param impersonator the name of the user who has switched to this one
     */
    record Login(boolean authenticated, List<String> methods, Map<String, String> upstream, @Nullable Instant cookieIssuedAt,
            @Nullable String impersonator) {

        static final Login NONE = new Login(false, List.of(), Map.of(), null, null);

        /** Returns the methods and the provider's session, as the API names them. */
        Map<String, Object> fields() {
            Map<String, Object> fields = new HashMap<>();
            if (!methods.isEmpty()) {
                fields.put("authMethods", methods);
            }
            if (upstream.containsKey("issuer")) {
                fields.put("upstream", upstream);
            }
            return fields;
        }

        /** Says whether this login adds a factor to a session: it has several methods, or one that the session lacks. */
        boolean addsFactorTo(StoredSession session) {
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
    default boolean isActive(Object authentication) {
        return false;
    }

    /** Returns the function that builds a security context for a shared login, or null if the application has none. */
    default @Nullable Function<String, @Nullable Object> userLookup() {
        return null;
    }

    /** Returns the exception that the application's login failure handler expects. */
    default RuntimeException failedLogin(SessionRefusedException refusal) {
        return refusal;
    }

    /** Takes the user out of a security context whose login was refused. */
    default void clear(Object context) {
    }

    default void idChanged(String oldId, String newId) {
    }
}
