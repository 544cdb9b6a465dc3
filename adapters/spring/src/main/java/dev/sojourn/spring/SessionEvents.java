package dev.sojourn.spring;

import jakarta.servlet.http.HttpSessionEvent;
import jakarta.servlet.http.HttpSessionListener;
import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.autoconfigure.AutoConfigurationPackages;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.event.GenericApplicationListenerAdapter;
import org.springframework.context.support.AbstractApplicationContext;
import org.springframework.session.MapSession;
import org.springframework.session.Session;
import org.springframework.session.events.AbstractSessionEvent;
import org.springframework.session.events.SessionCreatedEvent;
import org.springframework.session.events.SessionDeletedEvent;
import org.springframework.session.events.SessionExpiredEvent;
import org.springframework.session.web.http.SessionEventHttpSessionListenerAdapter;
import org.springframework.util.ClassUtils;
import org.springframework.util.ConcurrentLruCache;
import org.springframework.util.StringUtils;

/**
 * Publishes Spring's session events from a subscription. The application's instances share it, so one of them receives
 * each event, also one that happened while all were down.
 */
final class SessionEvents extends BackgroundJob {

    private static final Duration WAIT = Duration.ofSeconds(5);
    /** Small enough for listeners to finish within the 30 s after which a batch is delivered again. */
    private static final int BATCH = 25;
    private static final int QUICK_ATTEMPTS = 3;
    private static final long QUICK_PAUSE_MILLIS = 500;
    private static final int REMEMBERED_EVENTS = 10_000;

    private static final class Delivery {

        @Nullable Instant firstFailure;
        boolean handled;
    }

    private final RemoteStore remote;
    private final SojournSessionRepository repository;
    private final AbstractApplicationContext context;
    private final SojournProperties.Events settings;
    private final String path;
    /** By the event's id. It lets this instance skip what it has handled when a batch is redelivered. */
    private final ConcurrentLruCache<Object, Delivery> deliveries = new ConcurrentLruCache<>(REMEMBERED_EVENTS, id -> new Delivery());
    private volatile boolean subscribed;
    private boolean listensForCreations;

    SessionEvents(RemoteStore remote, SojournSessionRepository repository, AbstractApplicationContext context,
            SojournProperties properties) {
        this.remote = remote;
        this.repository = repository;
        this.context = context;
        this.settings = properties.events();
        this.path = "/v1/subscriptions/" + Objects.requireNonNullElseGet(settings.subscription(), () -> defaultSubscription(context));
    }

    /** An application without a name is known by its package. */
    private static String defaultSubscription(AbstractApplicationContext context) {
        List<String> packages = AutoConfigurationPackages.has(context) ? AutoConfigurationPackages.get(context) : List.of();
        String application = context.getEnvironment()
                .getProperty("spring.application.name", packages.stream().filter(StringUtils::hasText).findFirst().orElse("application"));
        String subscription = ("spring-" + application.strip()).replaceAll("[^\\w.-]", "-");
        return subscription.substring(0, Math.min(63, subscription.length()));
    }

    /** Starts before the web server, so that the first session's events are not missed. */
    @Override
    public int getPhase() {
        return 0;
    }

    @Override
    public void start() {
        Boolean enabled = settings.enabled();
        boolean listensForEnds = hasListener(SessionDeletedEvent.class, "sessionDestroyed")
                || hasListener(SessionExpiredEvent.class, "sessionDestroyed");
        listensForCreations = hasListener(SessionCreatedEvent.class, "sessionCreated");
        // An application that enables events has a listener, even if none can be found.
        if (Boolean.TRUE.equals(enabled) && !listensForEnds && !listensForCreations) {
            listensForEnds = true;
            listensForCreations = true;
        }
        if (listensForEnds) {
            remote.eventAttributes = "final";
        }
        if (enabled != null ? enabled : listensForEnds || listensForCreations) {
            if (repository.store instanceof MovingStore moving && !moving.old.publishesEvents) {
                moving.onLogout = session -> publish(new SessionDeletedEvent(repository, session));
            }
            try {
                subscribe();
            } catch (SojournUnavailableException failure) {
                log.warn("Session events are not heard yet. " + failure.getMessage());
            }
            super.start();
        }
    }

    /** A listener to every kind of event does not count: Spring itself has several. */
    private boolean hasListener(Class<? extends ApplicationEvent> type, String servletMethod) {
        return context.getBeansOfType(HttpSessionListener.class).values().stream().anyMatch(listener ->
                ClassUtils.getMethod(listener.getClass(), servletMethod, HttpSessionEvent.class).getDeclaringClass()
                        != HttpSessionListener.class)
                || context.getApplicationListeners().stream()
                        .filter(listener -> !(listener instanceof SessionEventHttpSessionListenerAdapter))
                        .map(GenericApplicationListenerAdapter::new)
                        .anyMatch(listener -> !listener.supportsEventType(ApplicationEvent.class) && listener.supportsEventType(type));
    }

    private void subscribe() {
        remote.api.send("PUT", path, Map.of("types", List.of("session.created", "session.revoked", "session.expired"))).success();
        subscribed = true;
    }

    @Override
    Duration runOnce() throws InterruptedException {
        if (!subscribed) {
            subscribe();
        }
        ApiClient.Answer answer = remote.api.pull(path + "/pull", BATCH, WAIT);
        subscribed = !answer.is("not_found");
        Map<String, Object> batch = answer.success();
        if (!isRunningOnThisThread()) {
            return Duration.ZERO; // the listeners are shutting down, so the batch is left for another instance
        }
        if (batch.get("lost") instanceof Number lost && lost.longValue() > 0) {
            log.warn("Sojourn's log dropped " + lost + " events before this application read them.");
        }
        boolean delivered = !(batch.get("events") instanceof List<?> events) || deliver(events);
        if (delivered && batch.get("ackToken") instanceof String ackToken && !ackToken.isEmpty()) {
            remote.api.send("POST", path + "/ack", Map.of("ackToken", ackToken)).success();
        }
        return Duration.ZERO;
    }

    /** Returns whether all events were handled. If not, the batch goes unacknowledged, and Sojourn delivers it again. */
    private boolean deliver(List<?> events) throws InterruptedException {
        // All lookups come first, so that a failed lookup cannot make a listener receive an event twice.
        Map<Object, AbstractSessionEvent> pending = new LinkedHashMap<>();
        events.stream().map(StoredSession::object).filter(event -> !deliveries.get(event.get("id")).handled)
                .forEach(event -> pending.compute(event.get("id"), (id, absent) -> translate(event)));
        for (int attempt = 0; attempt < QUICK_ATTEMPTS && !pending.isEmpty(); attempt++) {
            Thread.sleep(attempt * QUICK_PAUSE_MILLIS);
            pending.entrySet().removeIf(event -> tryPublish(deliveries.get(event.getKey()), event.getValue()));
        }
        return pending.isEmpty();
    }

    /** Returns whether the event is handled: the listeners have accepted it, or have failed on it for too long. */
    private boolean tryPublish(Delivery delivery, AbstractSessionEvent event) {
        if (!publish(event)) {
            delivery.firstFailure = Objects.requireNonNullElseGet(delivery.firstFailure, Instant::now);
            if (Instant.now().isBefore(delivery.firstFailure.plus(settings.retryFor()))) {
                return false;
            }
            log.error("Gave up on " + describe(event) + ": a listener has failed on it for longer than sojourn.events.retry-for.");
        }
        delivery.handled = true;
        return true;
    }

    /**
     * To Spring, a session lives on through a login or a change of id, so neither half of a replacement is an event.
     * Nor is the end of a double click's spare session, whose user stays logged in.
     */
    private @Nullable AbstractSessionEvent translate(Map<String, Object> event) {
        Map<String, Object> data = StoredSession.object(event.get("data"));
        StoredSession stored = data.get("session") == null ? null : StoredSession.of(data.get("session"));
        if (stored != null && Boolean.TRUE.equals(stored.fields().get("spare"))) {
            return null;
        }
        Session session = stored == null ? new MapSession((String) data.get("sessionId")) : repository.wrap(stored);
        String beganAt = repository.settings.codec().key(AttributeCodec.BEGAN_AT);
        List<?> withheld = (List<?>) data.getOrDefault("withheldAttributes", List.of());
        boolean isReplacement = withheld.contains(beganAt) || stored != null && stored.attributes().containsKey(beganAt);
        return switch (String.valueOf(event.get("type"))) {
            case "session.created" -> {
                boolean needsAttributes = listensForCreations && !isReplacement && !withheld.isEmpty();
                StoredSession live = needsAttributes ? remote.findById(session.getId()) : null;
                yield isReplacement ? null : new SessionCreatedEvent(repository, live == null ? session : repository.wrap(live));
            }
            case "session.revoked" -> "replaced".equals(data.get("reason")) ? null : new SessionDeletedEvent(repository, session);
            case "session.expired" -> new SessionExpiredEvent(repository, session);
            default -> null;
        };
    }

    /** Returns whether every listener took the event. */
    private boolean publish(AbstractSessionEvent event) {
        try {
            context.publishEvent(event);
            return true;
        } catch (Throwable failure) { // also an Error, which would end this thread and with it all events
            log.error("A listener failed on " + describe(event) + ".", failure);
            return false;
        }
    }

    /** On standby a session's id is Spring Session's, which is a credential. */
    private String describe(AbstractSessionEvent event) {
        return event.getClass().getSimpleName()
                + (event.getSession() instanceof SojournSession ? " of session " + event.getSessionId() : "");
    }
}
