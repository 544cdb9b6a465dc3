package dev.sojourn.spring;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.core.task.SimpleAsyncTaskExecutor;

/** Watches the sessions of this instance's open sockets. It closes a socket whose session has ended, and slides one that is used. */
final class SessionSockets extends BackgroundJob {

    private static final Duration PAUSE = Duration.ofSeconds(2);

    /** An open socket. */
    static final class Socket {

        /** Whether the browser has sent something since the last round. */
        private final AtomicBoolean used = new AtomicBoolean();
        /** False for a socket on one of the passive paths. */
        private final boolean slides;
        private final Runnable onEnd;
        /** Whether the session is one that an instance on standby serves from Spring Session. */
        private boolean inOldStore;
        private String sessionId;

        Socket(String sessionId, boolean inOldStore, boolean slides, Runnable onEnd) {
            this.sessionId = sessionId;
            this.inOldStore = inOldStore;
            this.slides = slides;
            this.onEnd = onEnd;
        }

        void markActive() {
            used.compareAndSet(false, slides);
        }
    }

    final Set<Socket> open = ConcurrentHashMap.newKeySet();

    private final ApiClient api;
    private final SojournSessionRepository repository;
    /** A close can wait for a browser that does not read, and must not delay the others. */
    private final SimpleAsyncTaskExecutor closer = new SimpleAsyncTaskExecutor("sojourn-close-");

    SessionSockets(ApiClient api, SojournSessionRepository repository) {
        this.api = api;
        this.repository = repository;
        closer.setDaemon(true);
    }

    /** If Sojourn cannot answer for a session, its sockets stay open and it is checked again in the next round. */
    @Override
    Duration runOnce() {
        List<List<Socket>> inSojourn = new ArrayList<>();
        for (List<Socket> sockets : open.stream().collect(Collectors.groupingBy(socket -> socket.sessionId)).values()) {
            if (sockets.get(0).inOldStore) {
                watchInOldStore(sockets);
            } else {
                inSojourn.add(sockets);
            }
        }
        for (int from = 0; from < inSojourn.size(); from += Batcher.MAX_ITEMS) {
            watch(inSojourn.subList(from, Math.min(from + Batcher.MAX_ITEMS, inSojourn.size())));
        }
        return PAUSE;
    }

    private void watch(List<List<Socket>> sessions) {
        List<Map<String, Object>> items = sessions.stream()
                .map(sockets -> Map.<String, Object>of("sessionId", sockets.get(0).sessionId, "touch", pollActivity(sockets))).toList();
        List<?> results = List.of();
        try {
            results = (List<?>) api.send("POST", "/v1/browser/watch", Map.of("items", items)).success().getOrDefault("results", results);
        } catch (SojournUnavailableException failure) {
            log.warn("Open sockets could not be checked. " + failure.getMessage());
        }
        for (int i = 0; i < sessions.size(); i++) {
            Map<String, Object> result = StoredSession.object(i < results.size() ? results.get(i) : null);
            if (result.get("live") instanceof Boolean live) {
                updateOrClose(sessions.get(i), live ? (String) result.get("sessionId") : null, false);
            } else if (Boolean.TRUE.equals(items.get(i).get("touch"))) {
                sessions.get(i).get(0).used.set(true);
            }
        }
    }

    private void watchInOldStore(List<Socket> sockets) {
        String oldId = sockets.get(0).sessionId;
        boolean used = pollActivity(sockets);
        try {
            StoredSession found = repository.store.read(List.of(repository.settings.transport().tokenOfOldId(oldId)), used).session();
            updateOrClose(sockets, found == null ? null : found.id(), found != null && found.id().equals(oldId));
        } catch (SojournUnavailableException failure) {
            sockets.get(0).used.compareAndSet(false, used);
            log.debug("An open socket could not be checked. " + failure.getMessage());
        }
    }

    private static boolean pollActivity(List<Socket> sockets) {
        boolean used = false;
        for (Socket socket : sockets) {
            used |= socket.used.getAndSet(false);
        }
        return used;
    }

    /** Records the current id of the sockets' session. Null means that the session has ended, and closes the sockets. */
    private void updateOrClose(List<Socket> sockets, @Nullable String sessionId, boolean inOldStore) {
        for (Socket socket : sockets) {
            if (sessionId == null) {
                open.remove(socket);
                closer.execute(socket.onEnd);
            } else {
                socket.sessionId = sessionId;
                socket.inOldStore = inOldStore;
            }
        }
    }
}
