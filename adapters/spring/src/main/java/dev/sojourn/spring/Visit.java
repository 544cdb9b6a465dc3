package dev.sojourn.spring;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The result of a read or a commit for a browser's cookies. It holds tokens, so it must not be logged.
 *
 * @param token the cookie that opened the session in a read
 * @param shared whether another application made the login, and this application may accept it
 * @param handle what the next commit sends as its {@code visit}
 * @param newCookie the token to set, or {@link #CLEAR_COOKIE}; null if the cookie stays as it is
 * @param displaced whether {@code maximumSessions} ended the cookie's session
 */
record Visit(List<String> cookies, State state, @Nullable StoredSession session, @Nullable String token, boolean shared,
        @Nullable String handle, @Nullable String newCookie, boolean displaced) {

    /** What the cookies open. LATE means that the cookie was replaced in the last ten seconds. */
    enum State { USER, VISITOR, LATE, NONE }

    static final String CLEAR_COOKIE = "";
    static final Visit NO_COOKIE = new Visit(List.of(), State.NONE, null, null, false, null, null, false);
    static final Visit LOGGED_OUT = new Visit(List.of(), State.NONE, null, null, false, null, CLEAR_COOKIE, false);

    static Visit of(List<String> cookies, Map<String, Object> result) {
        State state = switch ((String) result.get("state")) {
            case "user" -> State.USER;
            case "visitor" -> State.VISITOR;
            case "late" -> State.LATE;
            default -> State.NONE;
        };
        // A dropped commit may return the browser's session, but this request can no longer write to it.
        boolean hasSession = result.get("session") != null && !"dropped".equals(result.get("outcome"));
        StoredSession session = hasSession ? StoredSession.of(result.get("session")) : null;
        // "cookie" is a string in a read's result, and an object in a commit's.
        String token = result.get("cookie") instanceof String text ? text : null;
        Map<String, Object> change = StoredSession.object(result.get("cookie"));
        String newCookie = "clear".equals(change.get("action")) ? CLEAR_COOKIE : (String) change.get("value");
        return new Visit(cookies, state, session, token, Boolean.TRUE.equals(result.get("shared")), (String) result.get("visit"),
                newCookie, Boolean.TRUE.equals(result.get("displaced")));
    }

    /** Returns a visit to a session in Spring Session. It has no handle, because Sojourn has not been asked. */
    static Visit ofOldSession(List<String> cookies, String token, StoredSession session, @Nullable String newCookie) {
        return new Visit(cookies, session.userId() == null ? State.VISITOR : State.USER, session, token, false, null, newCookie, false);
    }

    /** Returns a visit that has only a cookie of Spring Session's, and no session. */
    static Visit ofOldToken(String token) {
        return new Visit(List.of(token), State.NONE, null, token, false, null, null, false);
    }
}
