package dev.sojourn.spring;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.session.Session;

/** Moves single sessions from Spring Session into Sojourn. Any number of instances may work on one session at once. */
record Mover(OldStore old, RemoteStore remote, SessionSettings settings) {

    /**
     * Imports a session, and then removes its entry. After a failure at any step, a repeat finishes the work.
     * The entry is read after it is marked, and an instance on standby looks for the mark after each write. So a write
     * is either in what is imported, or its own request also sends it to Sojourn.
     */
    void move(String id) {
        String mark = old.markMoving(id);
        try {
            OldStore.Entry marked = old.find(id);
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

    /** Ends an old session in Sojourn, even if another instance has read its entry and is about to import it. */
    void cancel(String id) {
        remote.cancelImport(settings.transport().tokenOfOldId(id));
    }

    @Nullable String userIdOf(Session session) {
        return settings.userIdOf(session.getAttribute(SessionSettings.PRINCIPAL), session.getAttribute(SessionSettings.CONTEXT));
    }

    /**
     * The session goes without its time of creation: Spring Session has no absolute timeout,
     * and counting the policy's from that time would log long-standing users out.
     */
    private void importSession(Session session) {
        try {
            remote.importSession(settings.transport().tokenOfOldId(session.getId()), userIdOf(session),
                    new SessionStore.Patch(encode(session), SessionSettings.seconds(session.getMaxInactiveInterval())));
        } catch (SessionRefusedException refusal) {
            LogFactory.getLog(Mover.class).warn("A session ends instead of moving to Sojourn. " + refusal.getMessage());
        }
    }

    /** The old id and its cookie go on opening the session, so both are masked. */
    private Map<String, Object> encode(Session session) {
        AttributeCodec codec = settings.codec();
        Map<String, Object> attributes = new HashMap<>();
        TokenMask mask = settings.transport().maskOf(List.of(), settings.transport().tokenOfOldId(session.getId()), null);
        for (String name : session.getAttributeNames()) {
            Object value = session.getAttribute(name);
            attributes.put(codec.key(name), codec.encode(name, value instanceof String text ? mask.hide(text) : value, mask));
        }
        attributes.put(codec.key(AttributeCodec.BEGAN_AT), session.getCreationTime().toEpochMilli());
        return attributes;
    }
}
