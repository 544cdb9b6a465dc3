package dev.sojourn.spring;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentMap;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.security.core.session.SessionInformation;
import org.springframework.security.core.session.SessionRegistryImpl;

/** Takes the place of an application's in-memory registry. A session that it expires also ends in Sojourn, and so on every instance. */
final class EndingSessionRegistry extends SessionRegistryImpl {

    /** Spring registers a session before its login is committed, which takes less long than this. */
    private static final Duration LONGEST_LOGIN = Duration.ofMinutes(1);

    private final Supplier<SojournSessionRepository> repository;

    private EndingSessionRegistry(ConcurrentMap<Object, Set<String>> principals, Map<String, SessionInformation> sessionIds,
            Supplier<SojournSessionRepository> repository) {
        super(principals, sessionIds);
        this.repository = repository;
    }

    /** Keeps the registry's maps, which the application may share between its instances. */
    @SuppressWarnings("unchecked")
    static EndingSessionRegistry replacing(Object registry, Supplier<SojournSessionRepository> repository) {
        DirectFieldAccessor fields = new DirectFieldAccessor(registry);
        return new EndingSessionRegistry((ConcurrentMap<Object, Set<String>>) fields.getPropertyValue("principals"),
                (Map<String, SessionInformation>) fields.getPropertyValue("sessionIds"), repository);
    }

    @Override
    public List<Object> getAllPrincipals() {
        return super.getAllPrincipals().stream().filter(each -> !getAllSessions(each, true).isEmpty()).collect(Collectors.toList());
    }

    /** Only one instance hears of a session's end, so each checks its own entries. Spring sorts the list in place. */
    @Override
    public List<SessionInformation> getAllSessions(Object principal, boolean includeExpired) {
        List<SessionInformation> sessions = new ArrayList<>();
        for (SessionInformation known : super.getAllSessions(principal, true)) {
            SojournSession session = repository.get().findById(known.getSessionId());
            if (session != null && session.getUserId() != null) {
                sessions.add(known);
            } else if (known.getLastRequest().toInstant().isBefore(Instant.now().minus(LONGEST_LOGIN))) {
                removeSessionInformation(known.getSessionId());
            }
        }
        sessions.removeIf(known -> known.isExpired() && !includeExpired);
        return sessions;
    }

    @Override
    public @Nullable SessionInformation getSessionInformation(String id) {
        SessionInformation known = super.getSessionInformation(id);
        if (known == null) {
            return ofExpiredRequest(id);
        }
        return new SessionInformation(known.getPrincipal(), id, known.getLastRequest()) {
            @Override
            public void expireNow() {
                repository.get().expire(id, known::expireNow);
            }

            @Override
            public boolean isExpired() {
                return known.isExpired();
            }

            @Override
            public void refreshLastRequest() {
                known.refreshLastRequest();
            }
        };
    }

    private static @Nullable SessionInformation ofExpiredRequest(String id) {
        SessionRequest request = SessionRequest.CURRENT.get();
        if (request == null || request.current == null || !request.current.peekId().equals(id)
                || request.current.getAttribute(SessionSettings.EXPIRED) == null) {
            return null;
        }
        SessionInformation expired = new SessionInformation("", id, new Date());
        expired.expireNow();
        return expired;
    }
}
