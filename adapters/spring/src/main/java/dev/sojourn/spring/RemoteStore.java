package dev.sojourn.spring;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.sojourn.spring.SessionRefusedException.Reason;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.web.util.UriUtils;

/** Sojourn's session operations. */
final class RemoteStore implements SessionStore {

    private static final Duration MAX_BATCH_WAIT = Duration.ofMillis(5);
    private static final String IDLE = "idleTimeoutSeconds";
    private static final String NOT_FOUND = "session_not_found";

    final ApiClient api;
    /** Which values a session's events hold: none, or for an application that listens for ends, the final ones. */
    volatile String eventAttributes = "none";
    /** How long the application's remember-me cookies last, and so how long Sojourn must remember a revocation. */
    volatile int rememberSeconds;

    private final SojournProperties properties;
    private final Batcher reads;
    private final Batcher commits;
    private final AtomicBoolean warnedOfCut = new AtomicBoolean();

    RemoteStore(ApiClient api, SojournProperties properties) {
        this.api = api;
        this.properties = properties;
        this.reads = new Batcher(api, "/v1/browser/read", MAX_BATCH_WAIT);
        this.commits = new Batcher(api, "/v1/browser/commit", MAX_BATCH_WAIT);
    }

    @Override
    public Visit read(List<String> cookies, boolean touch) {
        if (cookies.isEmpty()) {
            return Visit.NO_COOKIE;
        }
        Map<String, Object> item =
                Map.of("cookies", cookies, "namespace", properties.namespace(), "sharedLogin", properties.sharedLogin(), "touch", touch);
        return Visit.of(cookies, reads.send(ApiClient.toJson(item)).success());
    }

    @Override
    public Visit commit(Visit visit, Commit commit) {
        Patch patch = commit.patch();
        ApiClient.Answer answer = commits.sendWithRetries(encode(itemOf(visit, commit), patch));
        if (answer.is("invalid_request")) {
            throw new InvalidWriteException("Sojourn cannot save the session: " + answer.body().get("detail"));
        }
        Map<String, Object> result = successOf(answer, patch);
        if (result.get("omitted") instanceof List<?> omitted) {
            omitted.forEach(key -> warnOfOmission(key.toString()));
        }
        if ("refused".equals(result.get("outcome"))) {
            throw refusal(result.get("reason"));
        }
        Visit after = Visit.of(visit.cookies(), result);
        if (after.session() != null && patch.idleSeconds() != null && after.session().idleSeconds() < patch.idleSeconds()) {
            warnOfCut(after.session().idleSeconds());
        }
        return after;
    }

    private Map<String, @Nullable Object> itemOf(Visit visit, Commit commit) {
        Intent intent = commit.intent();
        Map<String, @Nullable Object> item = new HashMap<>();
        item.put("intent", intent.name().toLowerCase(Locale.ROOT));
        item.put("nonce", UUID.randomUUID().toString());
        item.put("visit", visit.handle());
        item.put("namespace", properties.namespace());
        item.put("sharedLogin", properties.sharedLogin());
        item.put("eventAttributes", eventAttributes);
        item.put("userId", commit.userId());
        item.put("client", commit.client());
        item.put(IDLE, commit.patch().idleSeconds());
        item.putAll(commit.login().fields());
        putAttributes(item, commit.patch());
        if (!commit.keepsAttributes()) {
            item.put("carry", false);
        }
        if (intent == Intent.SAVE && !commit.touch()) {
            item.put("touch", false);
        }
        if (intent == Intent.SAVE && visit.session() == null) {
            item.put("policy", properties.policy());
            item.put("resendCookie", true); // without this, Sojourn would not create an empty session
        }
        if (intent == Intent.LOGIN) {
            item.put("policy", properties.policy());
            item.put("authenticatedAt", Objects.toString(commit.login().cookieIssuedAt(), null));
            item.put("rememberSeconds", rememberSeconds == 0 ? null : rememberSeconds);
        }
        return item;
    }

    private static void putAttributes(Map<String, @Nullable Object> item, Patch patch) {
        Map<String, @Nullable Object> set = new HashMap<>(patch.attributes());
        set.values().removeIf(Objects::isNull);
        if (!set.isEmpty()) {
            item.put("set", set);
        }
        if (set.size() < patch.attributes().size()) {
            item.put("remove", patch.attributes().keySet().stream().filter(key -> !set.containsKey(key)).toList());
        }
    }

    /** Imports a session under another system's token. A token that was imported before, or was cancelled, is no error. */
    void importSession(String token, @Nullable String userId, Patch patch, Map<String, Object> history) {
        Map<String, @Nullable Object> body = new HashMap<>(history);
        body.put("userId", userId);
        body.put(IDLE, patch.idleSeconds());
        body.putAll(Map.of("token", token, "policy", properties.policy(), "namespace", properties.namespace(),
                "attributes", patch.attributes(), "eventAttributes", eventAttributes));
        ApiClient.Answer answer = api.postWithRetries("/v1/sessions/import", encode(body, patch));
        if (answer.is("invalid_request") || answer.is("too_large")) {
            throw new UnmovableSessionException("Sojourn refuses it: " + answer.body().get("detail"));
        }
        if (answer.is("user_locked") || answer.is("session_limit")) {
            throw refusal(answer.body().get("code"));
        }
        if (!answer.is("session_ended") && !answer.is("token_in_use")) {
            successOf(answer, patch);
        }
    }

    /** Ends the session that another system's token opens, and refuses its import from now on. */
    void cancelImport(String token) {
        ApiClient.Answer answer = api.postWithRetries("/v1/sessions/import/cancel", ApiClient.toJson(Map.of("token", token)));
        if (!answer.is("invalid_request")) { // a token that Sojourn cannot import needs no cancelling
            answer.success();
        }
    }

    @Override
    public @Nullable StoredSession findById(String id) {
        Map<String, Object> found = sendById("GET", id, "");
        return found == null ? null : StoredSession.of(found);
    }

    @Override
    public @Nullable StoredSession patchById(String id, Patch patch) {
        if (Boolean.TRUE.equals(patch.attributes().get(properties.namespace() + ":" + SessionSettings.EXPIRED))) {
            sendById("DELETE", id, "?displaced=true");
            return null;
        }
        Map<String, @Nullable Object> body = new HashMap<>();
        body.put(IDLE, patch.idleSeconds());
        body.put("attributes", patch.attributes().isEmpty() ? null : patch.attributes());
        ApiClient.Answer answer = api.exchange("PATCH", "/v1/sessions/" + id, encode(body, patch), api.newDeadline());
        // A commit cuts a timeout that the policy does not allow. A patch refuses it instead, and names the maximum.
        if (answer.body().get("maxIdleTimeoutSeconds") instanceof Integer maximum) {
            warnOfCut(maximum);
            body.put(IDLE, maximum);
            answer = api.exchange("PATCH", "/v1/sessions/" + id, encode(body, patch), api.newDeadline());
        }
        return answer.is(NOT_FOUND) ? null : StoredSession.of(successOf(answer, patch));
    }

    @Override
    public void revokeById(String id) {
        sendById("DELETE", id, "");
    }

    @Override
    public List<StoredSession> findByUser(String userId) {
        List<StoredSession> sessions = new ArrayList<>();
        String query = "";
        while (query != null && isUserId(userId)) {
            Map<String, Object> page = api.send("GET", sessionsOf(userId) + query, null).success();
            ((List<?>) page.get("sessions")).forEach(session -> sessions.add(StoredSession.of(session)));
            query = page.get("nextCursor") instanceof String cursor ? "?cursor=" + UriUtils.encode(cursor, UTF_8) : null;
        }
        return sessions;
    }

    @Override
    public void revokeUser(String userId, @Nullable String exceptId) {
        if (isUserId(userId)) {
            String query = exceptId == null ? "" : "?except=" + UriUtils.encode(exceptId, UTF_8);
            api.send("DELETE", sessionsOf(userId) + query, null).success();
        }
    }

    @Override
    public void revokeUpstream(String issuer, String claim, String value) {
        api.send("DELETE", "/v1/upstream/sessions?issuer=" + UriUtils.encode(issuer, UTF_8) + "&" + claim + "="
                + UriUtils.encode(value, UTF_8), null).success();
    }

    /** Returns a warning if the policy cuts a timeout. If the policy does not exist, it throws {@link SojournUnavailableException}. */
    @Nullable String checkTimeout(int seconds) {
        ApiClient.Answer answer = api.send("GET", "/v1/browser/lifetime?policy=" + properties.policy() + "&seconds=" + seconds, null);
        if (answer.is("unknown_policy")) {
            throw new SojournUnavailableException(answer.status(),
                    "unknown_policy: sojourn.policy is '" + properties.policy() + "', which does not exist.");
        }
        return (String) answer.success().get("warning");
    }

    static void warnOfOmission(String name) {
        LogFactory.getLog(RemoteStore.class)
                .warn(new SessionAttributeException(name, "is left out, because a login would not fit beside it.", null).getMessage());
    }

    /** Returns the JSON of a write, without its null fields. It throws if the user's id is invalid or the patch is too large. */
    private static byte[] encode(Map<String, @Nullable Object> fields, Patch patch) {
        fields.values().removeIf(Objects::isNull);
        byte[] json = ApiClient.toJson(fields);
        // The API may close the connection on a body far beyond its limit, which would look like an outage.
        if (json.length > AttributeCodec.MAX_BYTES && AttributeCodec.sizeOf(patch.attributes()) > AttributeCodec.MAX_BYTES) {
            throw AttributeCodec.tooLarge(patch.attributes());
        }
        if (fields.get("userId") instanceof String userId && !isUserId(userId)) {
            throw new SessionRefusedException(Reason.INVALID_USER);
        }
        return json;
    }

    private Map<String, Object> successOf(ApiClient.Answer answer, Patch patch) {
        if (answer.is("unknown_policy")) {
            throw new InvalidWriteException("Sojourn has no policy '" + properties.policy() + "'. Create it, or correct sojourn.policy.");
        }
        if (answer.is("too_large")) {
            throw AttributeCodec.tooLarge(patch.attributes());
        }
        return answer.success();
    }

    private static SessionRefusedException refusal(@Nullable Object code) {
        return new SessionRefusedException(
                "user_locked".equals(code) ? Reason.LOCKED : "session_limit".equals(code) ? Reason.LIMIT : Reason.ENDED);
    }

    private void warnOfCut(int seconds) {
        if (!warnedOfCut.getAndSet(true)) {
            LogFactory.getLog(RemoteStore.class).warn("The session timeout is longer than the Sojourn policy allows, and is cut to "
                    + seconds + " s. Shorten the timeout, or raise the policy's longestTimeoutSeconds.");
        }
    }

    /** Returns null if there is no such session. A token that is passed as an id must not reach a URL. */
    private @Nullable Map<String, Object> sendById(String method, String id, String query) {
        if (!id.matches("[\\w-]{1,64}") || id.startsWith("sjn_")) {
            return null;
        }
        ApiClient.Answer answer = api.send(method, "/v1/sessions/" + id + query, null);
        return answer.is(NOT_FOUND) ? null : answer.success();
    }

    /** Repeats the API's rule for user ids. A name that breaks the rule cannot have a session. */
    static boolean isUserId(String userId) {
        return !Set.of("", ".", "..", "/").contains(userId) && userId.equals(userId.strip())
                && userId.getBytes(UTF_8).length <= 256 && userId.chars().noneMatch(Character::isISOControl);
    }

    private static String sessionsOf(String userId) {
        return "/v1/users/" + UriUtils.encode(userId, UTF_8) + "/sessions";
    }
}
