package dev.sojourn.spring;

import java.util.Date;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.security.core.session.SessionInformation;
import org.springframework.security.core.session.SessionRegistryImpl;

/** Takes the place of an application's in-memory registry. A session that it expires also ends in Sojourn, and so on every instance. */
final class EndingSessionRegistry extends SessionRegistryImpl {

    private final Supplier<SojournSessionRepository> repository;

    EndingSessionRegistry(Supplier<SojournSessionRepository> repository) {
        this.repository = repository;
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
                known.expireNow();
                repository.get().expire(id);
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
        SessionRequest request = SessionRequest.ON_THREAD.get();
        if (request == null || request.current == null || !request.current.presentId().equals(id)
                || request.current.getAttribute(SessionSettings.EXPIRED) == null) {
            return null;
        }
        SessionInformation expired = new SessionInformation("", id, new Date());
        expired.expireNow();
        return expired;
    }
}
