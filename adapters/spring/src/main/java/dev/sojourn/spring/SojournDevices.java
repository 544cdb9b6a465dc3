package dev.sojourn.spring;

import jakarta.servlet.http.HttpServletRequest;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** "My devices" and "log out everywhere". They cover every application that shares the user's logins. */
public final class SojournDevices {

    /**
     * One of a user's sessions.
     *
     * @param id the public id, which is safe to show
     * @param current whether it is the session of the request that asked
     */
    public record Device(String id, boolean current, @Nullable String ip, @Nullable String userAgent, Instant createdAt,
            Instant lastSeenAt) {
    }

    private final SojournSessionRepository repository;

    SojournDevices(SojournSessionRepository repository) {
        this.repository = repository;
    }

    /** Returns the sessions of the request's user, newest first. A visitor has none. */
    public List<Device> list(HttpServletRequest request) {
        StoredSession own = loginOf(request);
        if (own == null) {
            return List.of();
        }
        return repository.store.findByUser(own.userId()).stream().map(session -> {
            Map<String, Object> client = StoredSession.object(session.fields().get("client"));
            return new Device(session.id(), session.id().equals(own.id()), (String) client.get("ip"), (String) client.get("userAgent"),
                    session.time("createdAt"), session.time("lastSeenAt"));
        }).toList();
    }

    /** Ends one session of the request's user. Returns false, and ends nothing, if the user has none with that id. */
    public boolean logOut(HttpServletRequest request, String id) {
        StoredSession own = loginOf(request);
        StoredSession other = own == null ? null : repository.store.findById(id);
        if (other == null || !own.userId().equals(other.userId())) {
            return false;
        }
        repository.store.revokeById(id);
        return true;
    }

    /** Ends all sessions of the request's user but its own. */
    public void logOutOthers(HttpServletRequest request) {
        StoredSession own = loginOf(request);
        if (own != null) {
            repository.store.revokeUser(own.userId(), own.id());
        }
    }

    /** Ends all sessions of the request's user, and invalidates its own. */
    public void logOutEverywhere(HttpServletRequest request) {
        if (loginOf(request) != null) {
            logOutOthers(request);
            request.getSession().invalidate();
        }
    }

    /** Ends all sessions of any user, as after a password reset. */
    public void logOutUser(String principalName) {
        repository.store.revokeUser(repository.settings.users().toUserId(principalName), null);
    }

    private static @Nullable StoredSession loginOf(HttpServletRequest request) {
        SojournSession session = SessionRequest.loggedInSession(request);
        return session == null ? null : session.stored;
    }
}
