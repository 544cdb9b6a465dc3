package dev.sojourn.spring;

/** Maps Spring's principal names to Sojourn's user ids and back. Without a bean of this type, a name is its own id. */
public interface UserMapper {

    default String toUserId(String principalName) {
        return principalName;
    }

    default String toPrincipalName(String userId) {
        return userId;
    }
}
