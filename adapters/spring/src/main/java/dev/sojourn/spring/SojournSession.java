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
 * A session in Sojourn. {@link #getId()} is the public id, which opens nothing; the token never leaves the starter.
 * A request's session has a provisional id while a change of id waits to be saved.
 */
public final class SojournSession implements Session {

    private static final String CONTEXT = SessionSettings.CONTEXT;
    private static final String PRINCIPAL = SessionSettings.PRINCIPAL;
    private static final List<String> DISPENSABLE = List.of("SPRING_SECURITY_LAST_EXCEPTION", "SPRING_SECURITY_SAVED_REQUEST");

    final SessionWriter writer;
    @Nullable StoredSession stored;
    @Nullable Duration newInterval;
    boolean userTouched;

    private final SessionSettings settings;
    /** The attributes that have been read or set. Null stands for an absent one. */
    private final Map<String, @Nullable Object> values = new HashMap<>();
    /** The attributes that may differ from what is stored. They stay so after a login: they may yet change in place. */
    private final Set<String> touched = new HashSet<>();
    private final Visit arrival;
    private final TokenMask mask;
    private String id;
    private @Nullable Instant accessedAt;
    private @Nullable String shownUserId;
    private @Nullable Object shownPrincipal;
    private @Nullable String contextName;
    private boolean ended;

    SojournSession(SessionSettings settings, SessionWriter writer, @Nullable StoredSession stored) {
        this.settings = settings;
        this.writer = writer;
        this.stored = stored;
        this.id = stored == null ? UUID.randomUUID().toString() : stored.id();
        this.accessedAt = stored == null ? Instant.now() : null;
        this.arrival = writer.visit;
        this.mask = settings.transport().maskOf(arrival.cookies(), arrival.token(), json(AttributeCodec.OLD_ID));
    }

    /**
     * Only Sojourn can give an id, so asking a new session for its id makes that session. One that follows a user's
     * invalidated session waits, because the application may be changing the id by hand.
     */
    @Override
    public String getId() {
        if (writer.request == null && stored == null) {
            writer.save(this);
        } else if (stored == null && !ended && shownUserId == null) {
            writer.request.settleId(this);
        }
        return id;
    }

    /** Returns the id without making the session, so it may be provisional. */
    String presentId() {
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
        if (PRINCIPAL.equals(name) && value == null && !touched.contains(name) && getUserId() != null && shownUserId != null) {
            return (T) settings.users().toPrincipalName(shownUserId);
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
     * Decides who is logged in. The stored login counts if it names the session's user. Otherwise only a shared login is
     * looked up, and never in place of a context that cannot be read: that may have held fewer rights.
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
        boolean agrees = readable && (Objects.equals(userId, named) || bothDigests);
        if (!agrees) {
            boolean looksUp = arrival.shared() && userId != null && readable
                    && (context == null || settings.security().nameOf(context) != null);
            var lookup = looksUp ? settings.security().userLookup() : null;
            context = lookup == null ? null : lookup.apply(settings.users().toPrincipalName(userId));
        }
        values.put(CONTEXT, context);
        values.put(PRINCIPAL, agrees ? principal : null);
        contextName = settings.security().nameOf(context);
        shownPrincipal = settings.security().principalOf(context);
        shownUserId = agrees || context != null || writer.request == null ? userId : null;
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
            userTouched = true;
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
        return userTouched && !Objects.equals(namedUserId(), getUserId());
    }

    /** Returns the user that the changed attributes name. A principal without a name keeps its digest while it stays equal. */
    @Nullable String namedUserId() {
        String named = settings.userIdOf(values.get(PRINCIPAL), values.get(CONTEXT));
        boolean keepsDigest = DefaultUserMapper.isDigest(named) && DefaultUserMapper.isDigest(shownUserId)
                && shownPrincipal != null && shownPrincipal.equals(settings.security().principalOf(values.get(CONTEXT)));
        return keepsDigest ? shownUserId : named;
    }

    String userIdOf(String principalName) {
        return settings.users().toUserId(principalName);
    }

    /** Returns the user who is logged in as far as this application is concerned, whatever waits to be saved. */
    @Nullable String shownUserId() {
        loadLogin();
        return shownUserId;
    }

    /** Returns the session that follows this invalidated one. It remembers the user, to tell a copy from a login. */
    SojournSession successor() {
        SojournSession next = new SojournSession(settings, writer, null);
        next.loadLogin();
        next.shownUserId = shownUserId();
        next.shownPrincipal = shownPrincipal;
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

    /** Returns what a session stores that continues this one. */
    Map<String, Object> hiddenAttributes() {
        Map<String, Object> hidden = new HashMap<>();
        hidden.put(settings.codec().key(AttributeCodec.BEGAN_AT), getCreationTime().toEpochMilli());
        hidden.compute(settings.codec().key(AttributeCodec.OLD_ID), (key, absent) -> settings.transport().oldIdOf(arrival.token()));
        return hidden;
    }

    /** Makes a login overwrite the stored one. Sojourn carries no attributes from another user, so they are sent if wanted. */
    void beforeLogin(boolean keepsAttributes) {
        touched.addAll(List.of(CONTEXT, PRINCIPAL));
        if (getAttribute(SessionSettings.EXPIRED) != null) {
            removeAttribute(SessionSettings.EXPIRED);
        }
        if (getUserId() != null && hasNewUser() && keepsAttributes) {
            touchAll();
        } else if (getUserId() != null && hasNewUser()) {
            newInterval = Objects.requireNonNullElse(newInterval, settings.defaultInterval());
        }
    }

    /** Says whether a patch sets only what Spring Security needs to log a user in or out, such as a CSRF token. */
    boolean isSecuritysOwn(SessionStore.Patch patch) {
        for (Map.Entry<String, @Nullable Object> change : patch.attributes().entrySet()) {
            String name = Objects.requireNonNullElse(settings.codec().name(change.getKey()), "");
            if (change.getValue() != null && !name.startsWith("SPRING_SECURITY_") && !name.startsWith("org.springframework.security.")) {
                return false;
            }
        }
        return true;
    }

    /**
     * Removes one attribute to make room for a patch, and returns its name, or null if none is left. What a login can do
     * without goes first, and then the largest that the session had before this request.
     */
    @Nullable String makeRoom(SessionStore.Patch patch) {
        Map<String, Object> before = arrival.session() == null ? Map.of() : arrival.session().attributes();
        Map<String, @Nullable Object> after = new HashMap<>(stored == null ? Map.of() : stored.attributes());
        after.putAll(patch.attributes());
        Function<String, @Nullable Object> valueOf = name -> after.get(settings.codec().key(name));
        String chosen = DISPENSABLE.stream().filter(name -> valueOf.apply(name) != null).findFirst()
                .or(() -> before.keySet().stream().map(settings.codec()::name)
                        .filter(name -> name != null && !isLogin(name) && valueOf.apply(name) != null)
                        .max(Comparator.comparingInt(name -> ApiClient.toJson(valueOf.apply(name)).length)))
                .orElse(null);
        if (chosen != null) {
            removeAttribute(chosen);
            patch.attributes().put(settings.codec().key(chosen), null);
        }
        return chosen;
    }

    void afterLogin() {
        shownUserId = getUserId();
        shownPrincipal = settings.security().principalOf(values.get(CONTEXT));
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
        shownUserId = null;
        userTouched = true;
    }

    /** Takes over the result of a write, which is null if the session has ended. */
    void update(@Nullable StoredSession saved) {
        ended = saved == null;
        if (saved != null) {
            stored = saved;
            newInterval = null;
            shownUserId = saved.userId() == null ? null : shownUserId;
            setId(saved.id());
        }
    }

    /** Takes back a login that was refused. */
    void undoLogin() {
        touched.removeIf(SojournSession::isLogin);
        values.keySet().removeIf(SojournSession::isLogin);
        userTouched = false;
        if (stored != null) {
            setId(stored.id());
        }
    }

    void save() {
        writer.save(this);
        touched.clear();
        userTouched = false;
    }

    private void setId(String newId) {
        String previousId = id;
        id = newId;
        if (!previousId.equals(newId)) {
            settings.security().idChanged(previousId, newId);
        }
    }
}
