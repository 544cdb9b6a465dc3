package dev.sojourn.spring;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.session.Session;

/** Moves single sessions from Spring Session into Sojourn. Any number of instances may work on one session at once. */
record Mover(OldStore old, RemoteStore remote, SessionSettings settings) {

    /**
     * Imports a session, and then removes its entry. After a failure at any step, a retry finishes the work.
     * The entry is read after it is marked, and an instance on standby looks for the mark after each write. So a write
     * is either in what is imported, or its own request also sends it to Sojourn.
     *
     * @throws UnmovableSessionException if the session stays in Spring Session
     */
    void move(String id) {
        String mark = old.markMoving(id);
        try {
            OldStore.Entry marked = old.load(id);
            if (marked == null) {
                return;
            }
            importSession(marked.session());
        } catch (RuntimeException failure) {
            boolean mayBeImported = failure instanceof SojournUnavailableException unavailable && !unavailable.refused;
            if (!mayBeImported) {
                old.unmarkMoving(id, mark); // so that instances on standby go on serving it
            }
            throw failure;
        }
        // Since that read, an instance that still uses Spring Session may have touched the session or ended it.
        for (OldStore.Entry entry = old.find(id); entry != null; entry = old.find(id)) {
            old.markMoved(id);
            if (old.removeIfUnchanged(entry)) {
                return;
            }
        }
        if (!old.hasMoved(id) || old.isLoggedOut(id)) {
            cancel(id);
        }
    }

    /** Returns false if the session stays in Spring Session. */
    boolean tryMove(String id) {
        try {
            move(id);
            return true;
        } catch (UnmovableSessionException failure) {
            LogFactory.getLog(Mover.class).error("A session cannot move to Sojourn. " + failure.getMessage());
            return false;
        }
    }

    /** Ends an old session in Sojourn, even if another instance has read its entry and is about to import it. */
    void cancel(String id) {
        remote.cancelImport(settings.transport().tokenOfOldId(id));
    }

    @Nullable String userIdOf(Session session) {
        return settings.userIdOf(session.getAttribute(SessionSettings.PRINCIPAL), session.getAttribute(SessionSettings.CONTEXT));
    }

    /** The old id and its cookie go on opening the session, so both are masked in its values. */
    private void importSession(Session session) {
        if (session.getAttribute(SessionSettings.EXPIRED) != null) {
            return; // maximumSessions has expired it, and Spring Security would end it at its next request
        }
        Log log = LogFactory.getLog(Mover.class);
        SecurityBridge.Login login = loginOf(session);
        if (login.impersonator() != null) {
            log.warn("An impersonation ends instead of moving to Sojourn, where revoking its impersonator would not reach it.");
            return;
        }
        String token = settings.transport().tokenOfOldId(session.getId());
        String userId = userIdOf(session);
        MovedAttributes attributes = MovedAttributes.of(session, settings.codec(), settings.transport().maskOf(List.of(), token, null));
        SessionStore.Patch patch = new SessionStore.Patch(attributes.encoded(), SessionSettings.seconds(session.getMaxInactiveInterval()));
        Map<String, Object> history = new HashMap<>(Map.of("lastSeenAt", session.getLastAccessedTime().toString()));
        if (userId != null) {
            // Sojourn refuses the import if the user was revoked after authenticatedAt. Sending createdAt would do that too, but
            // would also start the absolute timeout, which Spring Session does not have, and so end old sessions.
            history.put("authenticatedAt", Objects.requireNonNullElse(login.cookieIssuedAt(), session.getCreationTime()).toString());
            history.put("rememberSeconds", Math.max(patch.idleSeconds(), remote.rememberSeconds));
            history.putAll(login.fields());
        }
        try {
            remote.importSession(token, userId, patch, history);
            attributes.leftBehind().forEach(reason -> log.warn("A session moves to Sojourn without one of its values. " + reason));
        } catch (SessionRefusedException refusal) {
            log.warn("A session ends instead of moving to Sojourn. " + refusal.getMessage());
        }
    }

    /** Describes a stored login. The current request is hidden meanwhile, because its remember-me cookie says nothing about that login. */
    SecurityBridge.Login loginOf(Session session) {
        Object context = session.getAttribute(SessionSettings.CONTEXT);
        SessionRequest request = SessionRequest.CURRENT.get();
        SessionRequest.CURRENT.remove();
        try {
            return settings.security().nameOf(context) == null ? SecurityBridge.Login.NONE : settings.security().loginOf(context, null);
        } finally {
            SessionRequest.CURRENT.set(request);
        }
    }
}
