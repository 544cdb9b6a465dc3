package dev.sojourn.spring;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What Sojourn makes of a browser's cookies, after a read or a commit. It holds tokens, so it must not be logged.
 *
 * @param state user, visitor, late or none
 * @param token the cookie that counted in a read
 * @param shared whether another application did the login, and this one may accept it
 * @param handle what the next commit sends as its visit
 * @param newCookie what a commit does to the cookie: null keeps it, and the empty string clears it
 * @param displaced whether the cookie's session was ended to make room for another
 */
record Visit(List<String> cookies, String state, @Nullable StoredSession session, @Nullable String token, boolean shared,
        @Nullable String handle, @Nullable String newCookie, boolean displaced) {

    static final Visit NO_COOKIE = new Visit(List.of(), "none", null, null, false, null, null, false);

    /** A commit that was dropped has no session, whatever became of the browser's. */
    static Visit of(List<String> cookies, Map<String, Object> result) {
        Map<String, Object> cookie = StoredSession.object(result.get("cookie"));
        boolean hasSession = result.get("session") != null && !"dropped".equals(result.get("outcome"));
        return new Visit(cookies, (String) result.get("state"), hasSession ? StoredSession.of(result.get("session")) : null,
                result.get("cookie") instanceof String token ? token : null, Boolean.TRUE.equals(result.get("shared")),
                (String) result.get("visit"), "clear".equals(cookie.get("action")) ? "" : (String) cookie.get("value"),
                Boolean.TRUE.equals(result.get("displaced")));
    }

    /** Returns a visit to a session in Spring Session, or to none. It has no handle, since Sojourn has not been asked. */
    static Visit ofOldSession(List<String> cookies, @Nullable String token, @Nullable StoredSession session, @Nullable String newCookie) {
        String state = session == null ? "none" : session.userId() == null ? "visitor" : "user";
        return new Visit(cookies, state, session, token, false, null, newCookie, false);
    }
}
