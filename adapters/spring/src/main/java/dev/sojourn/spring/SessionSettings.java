package dev.sojourn.spring;

import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.session.FindByIndexNameSessionRepository;

/**
 * What all of an application's sessions have in common.
 *
 * @param savesOnRead whether an attribute that was only read is checked for a change too
 */
record SessionSettings(Duration defaultInterval, boolean savesOnRead, AttributeCodec codec, UserMapper users,
        SecurityBridge security, TokenTransport transport) {

    static final String CONTEXT = "SPRING_SECURITY_CONTEXT";
    static final String PRINCIPAL = FindByIndexNameSessionRepository.PRINCIPAL_NAME_INDEX_NAME;
    /** Spring Session's mark on a session that {@code maximumSessions} has expired. */
    static final String EXPIRED = "org.springframework.session.security.SpringSessionBackedSessionInformation.EXPIRED";
    /** The longest timeout that a policy can have. It stands for "never". */
    static final int LONGEST_SECONDS = 400 * 24 * 60 * 60;

    /** Returns the user that a session's attributes name. As in Spring Session, the principal index comes first. */
    @Nullable String userIdOf(@Nullable Object principal, @Nullable Object context) {
        String name = principal instanceof String indexed ? indexed : security.nameOf(context);
        return name == null ? null : users.toUserId(name);
    }

    /** Returns an interval in whole seconds. A negative one means never. */
    static int seconds(Duration interval) {
        return (int) (interval.isNegative() ? LONGEST_SECONDS : Math.max(1, Math.min(interval.getSeconds(), LONGEST_SECONDS)));
    }
}
