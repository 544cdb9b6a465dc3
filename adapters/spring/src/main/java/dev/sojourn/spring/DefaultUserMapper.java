package dev.sojourn.spring;

import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * Takes a principal's name as its user id. If a principal has no name, Spring Security uses its {@code toString()}, which may
 * hold a password or another secret. User ids appear in lists, logs and events, so such a text is replaced by its digest.
 */
final class DefaultUserMapper implements UserMapper {

    private static final String DIGEST = "sha256:";
    /** Matches {@code com.example.User@1b6d3586}, {@code User(id=7)}, {@code User [id=7]}, and a map or JSON in braces. */
    private static final Pattern OBJECT_TEXT = Pattern.compile(
            "[\\w.]+\\.[A-Z][\\w$]*@[0-9a-f]{1,8}|(?:(?:[\\w.]+\\.)?[A-Z][\\w$@]* ?)?[\\[({][^=:]*+[=:].*[\\])}]", Pattern.DOTALL);

    private final AtomicBoolean warned = new AtomicBoolean();

    static boolean isDigest(@Nullable String userId) {
        return userId != null && userId.startsWith(DIGEST);
    }

    @Override
    public String toUserId(String principalName) {
        if (!OBJECT_TEXT.matcher(principalName).matches()) {
            return principalName;
        }
        if (!warned.getAndSet(true)) {
            LogFactory.getLog(DefaultUserMapper.class).warn("A principal has no name, so its user id is a digest of its toString(). "
                    + "Locks and revocations reach only the logins with that same text. Let its class implement java.security.Principal.");
        }
        return DIGEST + TokenMask.sha256Hex(principalName);
    }
}
