package dev.sojourn.spring;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Where sessions are kept. Each method throws {@link SojournUnavailableException} when the store cannot answer. */
interface SessionStore {

    enum Intent { SAVE, LOGIN, RENEW, LOGOUT }

    /** Encoded attributes to set, where null removes one, and a new idle timeout if there is one. */
    record Patch(Map<String, @Nullable Object> attributes, @Nullable Integer idleSeconds) {
    }

    /**
     * What a request, or the repository, asks of a browser's session.
     *
     * @param userId who logs in, or whose session a renewal must find
     * @param keepsAttributes whether a new session keeps the attributes of the one that it replaces
     * @param client the browser's address and agent, if a request may make a session
     * @param touch whether this counts as activity
     */
    record Commit(Intent intent, Patch patch, @Nullable String userId, SecurityBridge.Login login, boolean keepsAttributes,
            @Nullable Map<String, Object> client, boolean touch) {
    }

    Visit read(List<String> cookies, boolean touch);

    /** Throws {@link SessionRefusedException} if a lock or a session limit refuses the commit. */
    Visit commit(Visit visit, Commit commit);

    default Visit logOut(Visit visit) {
        return commit(visit, new Commit(Intent.LOGOUT, new Patch(Map.of(), null), null, SecurityBridge.Login.NONE, true, null, true));
    }

    @Nullable StoredSession findById(String id);

    /** Returns null if the session has ended. A patch that sets {@link SessionSettings#EXPIRED} ends it. */
    @Nullable StoredSession patchById(String id, Patch patch);

    void revokeById(String id);

    List<StoredSession> findByUser(String userId);

    void revokeUser(String userId, @Nullable String exceptId);

    /** Ends the sessions that came from a session ({@code sid}) or from a user ({@code subject}) at an OpenID provider. */
    void revokeUpstream(String issuer, String claim, String value);
}
