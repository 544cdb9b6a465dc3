package dev.sojourn.spring;

import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.session.Session;

/**
 * A session in Sojourn. {@link #getId()} is the public id, which is not a credential; the token never leaves the starter.
 * A request's session has a provisional id while a change of id waits to be saved.
 */
public final class SojournSession implements Session {

    private static final String CONTEXT = SessionSettings.CONTEXT;
    private static final String PRINCIPAL = SessionSettings.PRINCIPAL;
    private static final List<String> SECURITY_PREFIXES = List.of("SPRING_SECURITY_", "org.springframework.security.");
    private static final List<String> EVICTED_FIRST = List.of("SPRING_SECURITY_LAST_EXCEPTION", "SPRING_SECURITY_SAVED_REQUEST");

    final SessionWriter writer;
    @Nullable StoredSession stored;
    @Nullable Duration newInterval;
    /** Whether the security context or the principal's name has been set since the last save. */
    boolean loginTouched;

    private final SessionSettings settings;
    /** The attributes that have been read or set. Null stands for an absent one. */
    private final Map<String, @Nullable Object> values = new HashMap<>();
    /** The attributes that may differ from what is stored. A login does not clear this set, since values may still change in place. */
    private final Set<String> touched = new HashSet<>();
    /** The visit as it was before this request wrote anything. */
    private final Visit initialVisit;
    private final TokenMask mask;
    private String id;
    private @Nullable Instant accessedAt;
    private @Nullable String visibleUserId;
    private @Nullable Object visiblePrincipal;
    private @Nullable String contextName;
    private boolean ended;

    SojournSession(SessionSettings settings, SessionWriter writer, @Nullable StoredSession stored) {
        this.settings = settings;
        this.writer = writer;
        this.stored = stored;
        this.id = stored == null ? UUID.randomUUID().toString() : stored.id();
        this.accessedAt = stored == null ? Instant.now() : null;
        this.initialVisit = writer.visit;
        this.mask = settings.transport().maskOf(initialVisit.cookies(), initialVisit.token(), json(AttributeCodec.OLD_ID));
    }

    /**
     * Only Sojourn can assign an id, so asking a new session for its id creates that session. The exception is a session that
     * follows a user's invalidated one: the application may be about to copy the user into it, which is a change of id.
     */
    @Override
    public String getId() {
        if (writer.request == null && stored == null) {
            writer.save(this);
        } else if (stored == null && !ended && visibleUserId == null) {
            writer.request.assignId(this);
        }
        return id;
    }

    /** Returns the id without making the session, so it may be provisional. */
    String peekId() {
        return id;
    }

    /** For a request's session this takes effect on saving, by when it is known whether this is a login. */
    @Override
    public String changeSessionId() {
        setId(UUID.randomUUID().toString());
        if (writer.request == null) {
            writer.save(this);
        }
        return getId();
    }

    /** Returns Sojourn's id for the user, or null for a visitor. */
    public @Nullable String getUserId() {
        return stored == null ? null : stored.userId();
    }

    @Override
    @SuppressWarnings("unchecked")
    public <T> @Nullable T getAttribute(String name) {
        if (isLogin(name)) {
            loadLogin();
        } else if (!values.containsKey(name)) {
            values.put(name, decode(name));
        }
        Object value = values.get(name);
        boolean lacksPrincipalName = PRINCIPAL.equals(name) && value == null && !touched.contains(name);
        if (lacksPrincipalName && getUserId() != null && visibleUserId != null) {
            return (T) settings.users().toPrincipalName(visibleUserId);
        }
        if (value != null && settings.savesOnRead() && !isLogin(name)) {
            touched.add(name);
        }
        return (T) value;
    }

    private static boolean isLogin(String name) {
        return CONTEXT.equals(name) || PRINCIPAL.equals(name);
    }

    /**
     * Decides who is logged in. The stored login counts if it names the session's user. Otherwise the user is looked up, but
     * only for a shared login. An unreadable context is never replaced by a lookup, because it may have held fewer rights.
     */
    private void loadLogin() {
        if (values.containsKey(CONTEXT)) {
            return;
        }
        String userId = getUserId();
        Object context = decode(CONTEXT);
        Object principal = decode(PRINCIPAL);
        boolean readable = (context != null || json(CONTEXT) == null) && (principal != null || json(PRINCIPAL) == null);
        String named = settings.userIdOf(principal, context);
        // A digest comes from the principal's toString(), which can differ each time that the principal is read.
        boolean bothDigests = DefaultUserMapper.isDigest(userId) && DefaultUserMapper.isDigest(named);
        boolean namesUser = readable && (Objects.equals(userId, named) || bothDigests);
        if (!namesUser) {
            boolean isSharedLogin = initialVisit.shared() && userId != null;
            boolean isAnonymousContext = context != null && settings.security().nameOf(context) == null;
            var lookup = isSharedLogin && readable && !isAnonymousContext ? settings.security().userLookup() : null;
            context = lookup == null ? null : lookup.apply(settings.users().toPrincipalName(userId));
        }
        values.put(CONTEXT, context);
        values.put(PRINCIPAL, namesUser ? principal : null);
        contextName = settings.security().nameOf(context);
        visiblePrincipal = settings.security().principalOf(context);
        visibleUserId = namesUser || context != null || writer.request == null ? userId : null;
    }

    private @Nullable Object json(String name) {
        return stored == null ? null : stored.attributes().get(settings.codec().key(name));
    }

    private @Nullable Object decode(String name) {
        return settings.codec().decode(name, json(name), mask);
    }

    @Override
    public Set<String> getAttributeNames() {
        Set<String> names = new HashSet<>(values.keySet());
        if (stored != null) {
            stored.attributes().keySet().stream().map(settings.codec()::name).filter(Objects::nonNull).forEach(names::add);
        }
        if (names.stream().anyMatch(SojournSession::isLogin)) {
            loadLogin();
        }
        names.removeIf(name -> values.containsKey(name) && values.get(name) == null);
        return names;
    }

    /** Storing a security context logs its user in at once, so that a refusal reaches the login's failure handler. */
    @Override
    public void setAttribute(String name, @Nullable Object value) {
        if (isLogin(name)) {
            loadLogin();
            loginTouched = true;
        }
        values.put(name, value);
        touched.add(name);
        if (CONTEXT.equals(name)) {
            String previousName = contextName;
            contextName = settings.security().nameOf(value);
            if (!touched.contains(PRINCIPAL) && !Objects.equals(contextName, previousName)) {
                setAttribute(PRINCIPAL, null); // it names the previous user
            }
            if (writer.request != null && contextName != null) {
                writer.request.logIn(this, value);
            }
        }
    }

    @Override
    public void removeAttribute(String name) {
        setAttribute(name, null);
    }

    @Override
    public Instant getCreationTime() {
        if (stored == null) {
            return getLastAccessedTime();
        }
        return decode(AttributeCodec.BEGAN_AT) instanceof Long millis ? Instant.ofEpochMilli(millis) : stored.time("createdAt");
    }

    /** Changes only this object: Sojourn slides the timeout by its own clock. */
    @Override
    public void setLastAccessedTime(Instant time) {
        accessedAt = time;
    }

    @Override
    public Instant getLastAccessedTime() {
        return accessedAt != null ? accessedAt : Objects.requireNonNull(stored).time("lastSeenAt");
    }

    /** A negative interval means never. One beyond what the policy allows is cut. Zero ends the session. */
    @Override
    public void setMaxInactiveInterval(Duration interval) {
        newInterval = interval;
    }

    @Override
    public Duration getMaxInactiveInterval() {
        if (newInterval != null) {
            return newInterval;
        }
        if (stored == null) {
            return settings.defaultInterval();
        }
        return Duration.ofSeconds(stored.idleSeconds() == SessionSettings.LONGEST_SECONDS ? -1 : stored.idleSeconds());
    }

    @Override
    public boolean isExpired() {
        return ended;
    }

    boolean isNewlyExpired() {
        return touched.contains(SessionSettings.EXPIRED) && Boolean.TRUE.equals(values.get(SessionSettings.EXPIRED));
    }

    boolean hasNewId() {
        return stored != null && !stored.id().equals(id);
    }

    boolean hasNewUser() {
        return loginTouched && !Objects.equals(namedUserId(), getUserId());
    }

    /** Returns the user that the changed attributes name. A principal without a name keeps its digest while it stays equal. */
    @Nullable String namedUserId() {
        String named = settings.userIdOf(values.get(PRINCIPAL), values.get(CONTEXT));
        boolean keepsDigest = DefaultUserMapper.isDigest(named) && DefaultUserMapper.isDigest(visibleUserId)
                && visiblePrincipal != null && visiblePrincipal.equals(settings.security().principalOf(values.get(CONTEXT)));
        return keepsDigest ? visibleUserId : named;
    }

    String userIdOf(String principalName) {
        return settings.users().toUserId(principalName);
    }

    /** Returns the user whom this application sees as logged in. Unsaved changes do not count. */
    @Nullable String visibleUserId() {
        loadLogin();
        return visibleUserId;
    }

    /** Returns the session that follows this invalidated one. It remembers the user, to tell a copy from a login. */
    SojournSession successor() {
        SojournSession next = new SojournSession(settings, writer, null);
        next.loadLogin();
        next.visibleUserId = visibleUserId();
        next.visiblePrincipal = visiblePrincipal;
        return next;
    }

    /** Returns what was set or removed since the last save. A new session needs its idle timeout in any case. */
    SessionStore.Patch changes(boolean forNewSession) {
        Map<String, @Nullable Object> encoded = new HashMap<>();
        for (String name : touched) {
            Object value = values.get(name);
            encoded.put(settings.codec().key(name), value == null ? null : settings.codec().encode(name, value, mask));
        }
        int seconds = SessionSettings.seconds(getMaxInactiveInterval());
        boolean changed = newInterval != null && (stored == null || seconds != stored.idleSeconds());
        return new SessionStore.Patch(encoded, forNewSession || changed ? seconds : null);
    }

    /** Returns the hidden attributes for a session that replaces this one. */
    Map<String, Object> hiddenAttributes() {
        Map<String, Object> hidden = new HashMap<>();
        hidden.put(settings.codec().key(AttributeCodec.BEGAN_AT), getCreationTime().toEpochMilli());
        String oldId = settings.transport().oldIdOf(initialVisit.token());
        if (oldId != null) {
            hidden.put(settings.codec().key(AttributeCodec.OLD_ID), oldId);
        }
        return hidden;
    }

    /** Makes a login overwrite the stored one. Sojourn drops another user's attributes, so keeping them means sending them. */
    void beforeLogin(boolean keepsAttributes) {
        touched.addAll(List.of(CONTEXT, PRINCIPAL));
        if (getAttribute(SessionSettings.EXPIRED) != null) {
            removeAttribute(SessionSettings.EXPIRED);
        }
        boolean switchesUser = getUserId() != null && hasNewUser();
        if (switchesUser && keepsAttributes) {
            touchAll();
        } else if (switchesUser) {
            newInterval = Objects.requireNonNullElse(newInterval, settings.defaultInterval());
        }
    }

    /** Says whether a patch sets only what Spring Security needs to log a user in or out, such as a CSRF token. */
    boolean setsOnlySecurityAttributes(SessionStore.Patch patch) {
        return patch.attributes().keySet().stream().filter(key -> patch.attributes().get(key) != null).map(settings.codec()::name)
                .allMatch(name -> name != null && SECURITY_PREFIXES.stream().anyMatch(name::startsWith));
    }

    /**
     * Removes one attribute to make room for a patch, and returns its name, or null if none is left. Those that a
     * login does not need go first, and then the largest that the session had before this request.
     */
    @Nullable String evictAttribute(SessionStore.Patch patch) {
        Map<String, Object> before = initialVisit.session() == null ? Map.of() : initialVisit.session().attributes();
        Map<String, @Nullable Object> after = new HashMap<>(stored == null ? Map.of() : stored.attributes());
        after.putAll(patch.attributes());
        Function<String, @Nullable Object> valueOf = name -> after.get(settings.codec().key(name));
        String chosen = EVICTED_FIRST.stream().filter(name -> valueOf.apply(name) != null).findFirst()
                .or(() -> before.keySet().stream().map(settings.codec()::name)
                        .filter(name -> name != null && !isLogin(name) && valueOf.apply(name) != null)
                        .max(Comparator.comparingInt(name -> AttributeCodec.sizeOf(valueOf.apply(name)))))
                .orElse(null);
        if (chosen != null) {
            removeAttribute(chosen);
            patch.attributes().put(settings.codec().key(chosen), null);
        }
        return chosen;
    }

    void afterLogin() {
        visibleUserId = getUserId();
        visiblePrincipal = settings.security().principalOf(values.get(CONTEXT));
        values.keySet().removeIf(name -> !touched.contains(name) && json(name) == null);
    }

    private void touchAll() {
        getAttributeNames().stream().filter(name -> getAttribute(name) != null).forEach(touched::add);
    }

    /** Becomes a session that is not saved yet, with the same attributes. */
    void detach() {
        touchAll();
        loadLogin();
        newInterval = getMaxInactiveInterval();
        accessedAt = Instant.now();
        stored = null;
        visibleUserId = null;
        loginTouched = true;
    }

    /** Applies the result of a write, which is null if the session has ended. */
    void update(@Nullable StoredSession saved) {
        ended = saved == null;
        if (saved != null) {
            stored = saved;
            newInterval = null;
            visibleUserId = saved.userId() == null ? null : visibleUserId;
            setId(saved.id());
        }
    }

    /** Reverts the changes of a login that was refused. */
    void undoLogin() {
        touched.removeIf(SojournSession::isLogin);
        values.keySet().removeIf(SojournSession::isLogin);
        loginTouched = false;
        if (stored != null) {
            setId(stored.id());
        }
    }

    void save() {
        writer.save(this);
        touched.clear();
        loginTouched = false;
    }

    private void setId(String newId) {
        String previousId = id;
        id = newId;
        if (!previousId.equals(newId)) {
            settings.security().idChanged(previousId, newId);
        }
    }
}
