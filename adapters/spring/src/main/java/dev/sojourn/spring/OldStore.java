package dev.sojourn.spring;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.data.redis.core.RedisAccessor;
import org.springframework.data.redis.core.RedisOperations;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.core.ScanOptions;
import org.springframework.data.redis.core.script.DigestUtils;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.data.redis.serializer.RedisSerializer;
import org.springframework.data.redis.serializer.SerializationException;
import org.springframework.session.MapSession;
import org.springframework.session.PrincipalNameIndexResolver;
import org.springframework.session.Session;
import org.springframework.session.SessionRepository;
import org.springframework.session.data.redis.RedisIndexedSessionRepository;
import org.springframework.session.data.redis.RedisSessionMapper;
import org.springframework.session.data.redis.RedisSessionRepository;

/** Spring Session's entries in Redis, whether its plain or its indexed repository wrote them. */
final class OldStore {

    /** Deletes the hash KEYS[1] if its fields and values are exactly ARGV. */
    private static final RedisScript<Boolean> DELETE_IF_UNCHANGED = RedisScript.of("""
            if redis.call('HLEN', KEYS[1]) * 2 ~= #ARGV then return 0 end
            for i = 1, #ARGV, 2 do
              if redis.call('HGET', KEYS[1], ARGV[i]) ~= ARGV[i + 1] then return 0 end
            end
            return redis.call('DEL', KEYS[1])
            """, Boolean.class);
    /** Adds the field ARGV[1] to the hash KEYS[1], if that is a session. Its value is one that the application's serializer can read. */
    private static final RedisScript<Boolean> ADD_MARK = RedisScript.of("""
            local value = redis.call('HGET', KEYS[1], 'creationTime')
            return value and redis.call('HSET', KEYS[1], ARGV[1], value) or 0
            """, Boolean.class);
    private static final String MOVING = "sojournMoving:";
    private static final List<String> REQUIRED_FIELDS = List.of("creationTime", "lastAccessedTime", "maxInactiveInterval");
    /** Longer than any request or import that began before a session moved. */
    private static final Duration MARK_LIFETIME = Duration.ofMinutes(10);

    /** A live session, and the bytes that it was read from. */
    record Entry(MapSession session, Map<String, byte[]> hash) {

        String id() {
            return session.getId();
        }

        boolean isMoving() {
            return hasMark(hash.keySet());
        }
    }

    /** Whether Spring Session itself tells listeners of these sessions, as only an indexed repository that is a bean does. */
    final boolean publishesEvents;

    private final SessionRepository<Session> repository;
    private final RedisOperations<String, Object> operations;
    private final RedisTemplate<String, byte[]> raw = new RedisTemplate<>();
    private final String prefix;
    private final boolean indexed;

    /** Takes the namespace and the serializer from the repository, which is set up as the application's was. */
    @SuppressWarnings("unchecked")
    OldStore(SessionRepository<?> repository, boolean isBean) {
        this.repository = (SessionRepository<Session>) repository;
        this.indexed = repository instanceof RedisIndexedSessionRepository;
        this.publishesEvents = indexed && isBean;
        this.operations = repository instanceof RedisIndexedSessionRepository withIndex
                ? withIndex.getSessionRedisOperations() : ((RedisSessionRepository) repository).getSessionRedisOperations();
        this.prefix = (String) new DirectFieldAccessor(repository).getPropertyValue(indexed ? "namespace" : "keyNamespace");
        raw.setConnectionFactory(((RedisAccessor) operations).getConnectionFactory());
        raw.setDefaultSerializer(RedisSerializer.byteArray());
        raw.setKeySerializer(RedisSerializer.string());
        raw.setHashKeySerializer(RedisSerializer.string());
        raw.afterPropertiesSet();
    }

    /**
     * Returns null unless Spring Session would accept the id. The hash's existence is not enough: it stays for five minutes
     * after a logout or an expiry, and a late write leaves a partial one.
     *
     * @throws UnmovableSessionException if a field cannot be read
     */
    @Nullable Entry load(String id) {
        Map<String, byte[]> hash = isId(id) ? raw.<String, byte[]>opsForHash().entries(keyOf(id)) : Map.of();
        if (!hash.keySet().containsAll(REQUIRED_FIELDS) || map(id, hash, REQUIRED_FIELDS).isExpired()) {
            return null;
        }
        return new Entry(map(id, hash, hash.keySet()), hash);
    }

    /** As {@link #load}, but a session that cannot be read is absent. Spring Session would not accept it either. */
    @Nullable Entry find(String id) {
        try {
            return load(id);
        } catch (UnmovableSessionException unreadable) {
            LogFactory.getLog(OldStore.class).warn("A session counts as absent. " + unreadable.getMessage());
            return null;
        }
    }

    /** Counts a session that cannot be read, because an instance of another release may be able to. */
    boolean isLive(String id) {
        try {
            return load(id) != null;
        } catch (UnmovableSessionException unreadable) {
            return true;
        }
    }

    /** Says whether the indexed repository has left the hash of a session that it has ended. */
    boolean isLoggedOut(String id) {
        byte[] interval = raw.<String, byte[]>opsForHash().get(keyOf(id), "maxInactiveInterval");
        return Integer.valueOf(0).equals(operations.getHashValueSerializer().deserialize(interval));
    }

    private MapSession map(String id, Map<String, byte[]> hash, Collection<String> fields) {
        Map<String, Object> values = new HashMap<>();
        for (String field : fields) {
            try {
                values.put(field, operations.getHashValueSerializer().deserialize(hash.get(field)));
            } catch (SerializationException failure) {
                throw new UnmovableSessionException("The session attribute '" + field.replaceFirst("^sessionAttr:", "")
                        + "' cannot be read from Spring Session: " + failure.getMostSpecificCause().getClass().getName());
            }
        }
        return new RedisSessionMapper().apply(id, values);
    }

    /** Removes an entry unless it has changed. The hash goes first, so Spring Session announces no end of the session. */
    boolean removeIfUnchanged(Entry entry) {
        String id = entry.id();
        Object[] fields = entry.hash().entrySet().stream()
                .flatMap(field -> Stream.of(bytesOf(field.getKey()), field.getValue())).toArray();
        if (!Boolean.TRUE.equals(raw.execute(DELETE_IF_UNCHANGED, List.of(keyOf(id)), fields))) {
            return false;
        }
        raw.delete(keyOf("expires:" + id));
        String principal = new PrincipalNameIndexResolver<>().resolveIndexValueFor(entry.session());
        if (principal != null) {
            operations.opsForSet().remove(indexOf(principal), id);
        }
        return true;
    }

    /** Ends a live session as Spring Session does. */
    void logOut(String id) {
        try {
            if (isLive(id)) {
                repository.deleteById(id);
            }
        } catch (IllegalStateException | SerializationException partialOrUnreadable) {
            raw.delete(keyOf(id));
        }
    }

    /** Changes a session, and returns it. Returns null if it has ended or moved. */
    @Nullable Session update(String id, Consumer<Session> change) {
        try {
            Session session = repository.findById(id);
            if (session != null) {
                change.accept(session);
                repository.save(session);
            }
            return session;
        } catch (IllegalStateException goneMeanwhile) {
            return null;
        }
    }

    Session create(Consumer<Session> fill) {
        Session session = repository.createSession();
        fill.accept(session);
        repository.save(session);
        return session;
    }

    /** Spring Session has no setter for this. */
    void setCreationTime(String id, Instant time) {
        operations.opsForHash().put(keyOf(id), "creationTime", time.toEpochMilli());
    }

    /** Returns the ids of all hashes, live or not. The caller closes the stream. */
    Stream<String> ids() {
        ScanOptions options = ScanOptions.scanOptions().match(keyOf("").replaceAll("[*?\\[\\]\\\\]", "\\\\$0") + "*").count(1000).build();
        return raw.scan(options).stream().map(key -> key.substring(keyOf("").length())).filter(OldStore::isId);
    }

    /** Returns a superset of a user's session ids. The plain repository has no index, so there it returns every id. */
    Stream<String> candidatesOf(String principalName) {
        return indexed ? operations.opsForSet().members(indexOf(principalName)).stream().map(String::valueOf) : ids();
    }

    /**
     * Notes that an import of an entry may be under way, after which a change to the entry no longer counts.
     * The mark is a field of the entry, so that {@link #removeIfUnchanged} sees it. Each importer gets a mark of its own,
     * so that an importer which is refused does not remove another importer's mark.
     */
    String markMoving(String id) {
        String mark = MOVING + UUID.randomUUID();
        raw.execute(ADD_MARK, List.of(keyOf(id)), (Object) bytesOf(mark));
        return mark;
    }

    void unmarkMoving(String id, String mark) {
        raw.opsForHash().delete(keyOf(id), mark);
    }

    /** Says whether an import of an entry may be under way, or is done. */
    boolean isMoving(String id) {
        return hasMark(raw.<String, byte[]>opsForHash().keys(keyOf(id))) || hasMoved(id);
    }

    private static boolean hasMark(Collection<String> fields) {
        return fields.stream().anyMatch(field -> field.startsWith(MOVING));
    }

    /** Notes that an entry is about to go because it has moved, and not because it has ended. */
    void markMoved(String id) {
        raw.opsForValue().set(movedKeyOf(id), new byte[] {'1'}, MARK_LIFETIME);
    }

    boolean hasMoved(String id) {
        return Boolean.TRUE.equals(raw.hasKey(movedKeyOf(id)));
    }

    /** Writes the heartbeat of an instance on standby, which may still create sessions in Spring Session. */
    void markStandby(Duration duration) {
        raw.opsForValue().set("sojourn-standby:" + prefix, new byte[] {'1'}, duration);
    }

    boolean hasStandby() {
        return Boolean.TRUE.equals(raw.hasKey("sojourn-standby:" + prefix));
    }

    /** A colon would lead to one of the repository's other keys, such as sessions:expires:ID. */
    private static boolean isId(String id) {
        return !id.isEmpty() && id.length() <= 512 && id.indexOf(':') < 0 && !"expirations".equals(id);
    }

    private static byte[] bytesOf(Object text) {
        return text.toString().getBytes(StandardCharsets.UTF_8);
    }

    private String keyOf(String id) {
        return prefix + "sessions:" + id;
    }

    private String indexOf(String principalName) {
        return prefix + "index:" + SessionSettings.PRINCIPAL + ":" + principalName;
    }

    /** The id stays a credential after the move, so the key holds its SHA-1. */
    private String movedKeyOf(String id) {
        return "sojourn-moved:" + prefix + DigestUtils.sha1DigestAsHex(id);
    }
}
