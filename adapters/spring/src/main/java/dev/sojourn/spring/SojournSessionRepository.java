package dev.sojourn.spring;

import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.session.FindByIndexNameSessionRepository;

/** Finds and changes sessions by their public ids and their users. No cookie reaches it, so an id cannot log anyone in. */
public final class SojournSessionRepository implements FindByIndexNameSessionRepository<SojournSession> {

    final SessionStore store;
    final SessionSettings settings;

    SojournSessionRepository(SessionStore store, SessionSettings settings) {
        this.store = store;
        this.settings = settings;
    }

    @Override
    public SojournSession createSession() {
        return wrap(null);
    }

    /** Changes to a session that has ended are dropped. */
    @Override
    public void save(SojournSession session) {
        if (session.stored != null && session.isNewlyExpired()) {
            expire(session.stored.id(), () -> { });
        } else {
            session.save();
        }
    }

    /**
     * Ends a session as {@code maximumSessions} asks. Spring asks before the new login is committed, and that may yet be refused.
     *
     * @param markExpired tells the registry that asked
     */
    void expire(String id, Runnable markExpired) {
        Runnable ending = () -> {
            store.patchById(id, new SessionStore.Patch(Map.of(settings.codec().key(SessionSettings.EXPIRED), true), null));
            markExpired.run();
        };
        SessionRequest request = SessionRequest.CURRENT.get();
        if (request != null && request.authentication != null && !settings.security().isActive(request.authentication)) {
            request.afterLogin.add(ending);
        } else {
            ending.run();
        }
    }

    /** Finds the current request's own session without another call. */
    @Override
    public @Nullable SojournSession findById(String id) {
        SojournSession own = ownSession(id);
        if (own != null) {
            return own.isExpired() ? null : own;
        }
        StoredSession stored = store.findById(id);
        return stored == null ? null : wrap(stored);
    }

    @Override
    public void deleteById(String id) {
        SojournSession own = ownSession(id);
        store.revokeById(own == null || own.stored == null ? id : own.stored.id());
        if (own != null) {
            own.update(null);
        }
    }

    @Override
    public Map<String, SojournSession> findByIndexNameAndIndexValue(String indexName, String indexValue) {
        Map<String, SojournSession> sessions = new LinkedHashMap<>();
        if (PRINCIPAL_NAME_INDEX_NAME.equals(indexName)) {
            finishLogout();
            store.findByUser(settings.users().toUserId(indexValue)).forEach(stored -> sessions.put(stored.id(), wrap(stored)));
        }
        return sessions;
    }

    SojournSession wrap(@Nullable StoredSession stored) {
        return new SojournSession(settings, new SessionWriter(store, null, Visit.NO_COOKIE), stored);
    }

    private static @Nullable SojournSession ownSession(String id) {
        SessionRequest request = finishLogout();
        SojournSession session = request == null ? null : request.current;
        return session != null && session.peekId().equals(id) ? session : null;
    }

    /** A lookup must not find a session that the current request has invalidated. */
    private static @Nullable SessionRequest finishLogout() {
        SessionRequest request = SessionRequest.CURRENT.get();
        if (request != null) {
            request.finishLogout();
        }
        return request;
    }
}
