package dev.sojourn.spring;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Where sessions are kept. Each method throws {@link SojournUnavailableException} when there is no verdict. */
interface SessionStore {

    enum Intent { SAVE, LOGIN, RENEW, LOGOUT }

    /** Encoded attributes to set, where null removes one, and a new idle timeout if there is one. */
    record Patch(Map<String, @Nullable Object> attributes, @Nullable Integer idleSeconds) {
    }

    Visit read(List<String> cookies, boolean touch);

    /** Takes the commit's other fields by their names in the API. A lock or a limit is a {@link SessionRefusedException}. */
    Visit commit(Visit visit, Intent intent, Patch patch, Map<String, Object> fields);

    default Visit logOut(Visit visit) {
        return commit(visit, Intent.LOGOUT, new Patch(Map.of(), null), Map.of());
    }

    @Nullable StoredSession findById(String id);

    /** Returns null if the session has ended. */
    @Nullable StoredSession patchById(String id, Patch patch);

    void revokeById(String id);

    List<StoredSession> findByUser(String userId);

    void revokeUser(String userId, @Nullable String exceptId);
}
