package dev.sojourn.spring;

import dev.sojourn.spring.SessionRefusedException.Reason;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.web.util.UriUtils;

/** Sojourn's session operations. */
final class RemoteStore implements SessionStore {

    private static final String IDLE = "idleTimeoutSeconds";
    private static final String NOT_FOUND = "session_not_found";

    private final ApiClient api;
    private final SojournProperties properties;
    private final AtomicBoolean warnedOfCut = new AtomicBoolean();
    private volatile String eventAttributes = "none";

    RemoteStore(ApiClient api, SojournProperties properties) {
        this.api = api;
        this.properties = properties;
    }

    /** Asks for the values of this application's attributes in the event that ends a session. */
    void requestFinalState() {
        eventAttributes = "final";
    }

    @Override
    public Visit read(List<String> cookies, boolean touch) {
        return cookies.isEmpty() ? Visit.NO_COOKIE : Visit.of(cookies, api.send("POST", "/v1/browser/read", Map.of("items", List.of(
                Map.of("cookies", cookies, "namespace", properties.namespace(), "sharedLogin", properties.sharedLogin(), "touch", touch))))
                .success());
    }

    @Override
    public Visit commit(Visit visit, Intent intent, Patch patch, Map<String, Object> fields) {
        Map<String, Object> item = bodyOf(patch, fields);
        item.putAll(Map.of("intent", intent.name().toLowerCase(Locale.ROOT), "nonce", UUID.randomUUID().toString(),
                "namespace", properties.namespace(), "sharedLogin", properties.sharedLogin(), "eventAttributes", eventAttributes));
        Map<String, @Nullable Object> set = new HashMap<>(patch.attributes());
        List<String> remove = set.keySet().stream().filter(key -> set.get(key) == null).toList();
        remove.forEach(set::remove);
        item.put("set", set.isEmpty() ? null : set);
        item.put("remove", remove.isEmpty() ? null : remove);
        item.put("visit", visit.handle());
        item.put("policy", intent == Intent.LOGIN || intent == Intent.SAVE && visit.session() == null ? properties.policy() : null);
        item.values().removeIf(value -> value == null);

        Map<String, Object> result = checked(api.sendPersistently("/v1/browser/commit", Map.of("items", List.of(item))), patch);
        if ("refused".equals(result.get("outcome"))) {
            throw refusal(result.get("reason"));
        }
        Visit after = Visit.of(visit.cookies(), result);
        if (after.session() != null && patch.idleSeconds() != null && after.session().idleSeconds() < patch.idleSeconds()) {
            warnOfCut(after.session().idleSeconds());
        }
        return after;
    }

    /** Makes another system's token open a session, or finds the one that it opens. Returns null if that has ended. */
    @Nullable StoredSession importSession(String token, @Nullable String userId, Patch patch) {
        Map<String, Object> body = bodyOf(patch, userId == null ? Map.of() : Map.of("userId", userId));
        body.putAll(Map.of("token", token, "policy", properties.policy(), "attributes", patch.attributes(),
                "eventAttributes", eventAttributes));
        ApiClient.Answer answer = api.sendPersistently("/v1/sessions/import", body);
        answer = cutTimeout(body, answer) ? api.sendPersistently("/v1/sessions/import", body) : answer;
        if (answer.is("user_locked") || answer.is("session_limit")) {
            throw refusal(answer.body().get("code"));
        }
        return answer.is("session_ended") || answer.is("token_in_use") ? null : StoredSession.of(checked(answer, patch).get("session"));
    }

    @Override
    public @Nullable StoredSession findById(String id) {
        ApiClient.Answer answer = isId(id) ? api.send("GET", "/v1/sessions/" + id, null) : null;
        return answer == null || answer.is(NOT_FOUND) ? null : StoredSession.of(answer.success());
    }

    @Override
    public @Nullable StoredSession patchById(String id, Patch patch) {
        Map<String, Object> body = bodyOf(patch, patch.attributes().isEmpty() ? Map.of() : Map.of("attributes", patch.attributes()));
        ApiClient.Answer answer = api.send("PATCH", "/v1/sessions/" + id, body);
        answer = cutTimeout(body, answer) ? api.send("PATCH", "/v1/sessions/" + id, body) : answer;
        return answer.is(NOT_FOUND) ? null : StoredSession.of(checked(answer, patch));
    }

    @Override
    public void revokeById(String id) {
        ApiClient.Answer answer = isId(id) ? api.send("DELETE", "/v1/sessions/" + id, null) : null;
        if (answer != null && !answer.is(NOT_FOUND)) {
            answer.success();
        }
    }

    @Override
    public List<StoredSession> findByUser(String userId) {
        List<StoredSession> sessions = new ArrayList<>();
        String query = "";
        while (query != null && isUserId(userId)) {
            Map<String, Object> page = api.send("GET", sessionsOf(userId) + query, null).success();
            ((List<?>) page.get("sessions")).forEach(session -> sessions.add(StoredSession.of(session)));
            query = page.get("nextCursor") instanceof String cursor ? "?cursor=" + escape(cursor) : null;
        }
        return sessions;
    }

    @Override
    public void revokeUser(String userId, @Nullable String exceptId) {
        if (isUserId(userId)) {
            api.send("DELETE", sessionsOf(userId) + (exceptId == null ? "" : "?except=" + escape(exceptId)), null).success();
        }
    }

    private static Map<String, Object> bodyOf(Patch patch, Map<String, Object> fields) {
        AttributeCodec.checkSize(patch.attributes());
        if (fields.get("userId") instanceof String userId && !isUserId(userId)) {
            throw new SessionRefusedException(Reason.INVALID_USER);
        }
        Map<String, Object> body = new HashMap<>(fields);
        body.compute(IDLE, (name, absent) -> patch.idleSeconds());
        return body;
    }

    private static Map<String, Object> checked(ApiClient.Answer answer, Patch patch) {
        if (answer.is("too_large")) {
            throw AttributeCodec.tooLarge(patch.attributes());
        }
        return answer.success();
    }

    private static SessionRefusedException refusal(@Nullable Object code) {
        return new SessionRefusedException(
                "user_locked".equals(code) ? Reason.LOCKED : "session_limit".equals(code) ? Reason.LIMIT : Reason.ENDED);
    }

    /** A commit cuts a timeout to the policy's. The other operations refuse it, and name the longest. */
    private boolean cutTimeout(Map<String, Object> body, ApiClient.Answer answer) {
        if (!(answer.body().get("maxIdleTimeoutSeconds") instanceof Integer longest)) {
            return false;
        }
        warnOfCut(longest);
        body.put(IDLE, longest);
        return true;
    }

    private void warnOfCut(int seconds) {
        if (!warnedOfCut.getAndSet(true)) {
            LogFactory.getLog(RemoteStore.class).warn("The session timeout is longer than the Sojourn policy allows, and is cut to "
                    + seconds + " s. Shorten the timeout, or raise the policy's idleTimeoutSeconds.");
        }
    }

    /** A token that is passed as an id must not reach a URL. */
    private static boolean isId(String id) {
        return id.matches("[\\w-]{1,64}") && !id.startsWith("sjn_");
    }

    /** States the API's rule for user ids. Nobody with another name has a session. */
    private static boolean isUserId(String userId) {
        return !Set.of("", ".", "..", "/").contains(userId) && userId.equals(userId.strip())
                && userId.getBytes(StandardCharsets.UTF_8).length <= 256 && userId.chars().noneMatch(Character::isISOControl);
    }

    private static String sessionsOf(String userId) {
        return "/v1/users/" + escape(userId) + "/sessions";
    }

    private static String escape(String text) {
        return UriUtils.encode(text, StandardCharsets.UTF_8);
    }
}
