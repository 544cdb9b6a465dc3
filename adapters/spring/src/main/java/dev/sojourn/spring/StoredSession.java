package dev.sojourn.spring;

import java.time.Instant;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A session as the API gives it. Its times are parsed only when they are asked for. */
record StoredSession(Map<String, Object> fields) {

    static StoredSession of(@Nullable Object json) {
        if (!(object(json).get("id") instanceof String)) {
            throw new SojournUnavailableException("The answer holds no session. Is sojourn.url the address of Sojourn's API?", null);
        }
        return new StoredSession(object(json));
    }

    /** Returns a JSON object, or an empty one in place of an absent field. */
    @SuppressWarnings("unchecked")
    static Map<String, Object> object(@Nullable Object json) {
        return json instanceof Map ? (Map<String, Object>) json : Map.of();
    }

    String id() {
        return (String) fields.get("id");
    }

    @Nullable String userId() {
        return (String) fields.get("userId");
    }

    int idleSeconds() {
        return ((Number) fields.get("idleTimeoutSeconds")).intValue();
    }

    Instant time(String field) {
        return Instant.parse((String) fields.get(field));
    }

    Map<String, Object> attributes() {
        return object(fields.get("attributes"));
    }
}
