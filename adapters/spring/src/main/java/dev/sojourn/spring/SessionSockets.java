package dev.sojourn.spring;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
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
        List<Socket> inSojourn = new ArrayList<>();
        for (Socket socket : open) {
            if (socket.inOldStore) {
                watchInOldStore(socket);
            } else {
                inSojourn.add(socket);
            }
        }
        for (int from = 0; from < inSojourn.size(); from += Batcher.MAX_ITEMS) {
            watch(inSojourn.subList(from, Math.min(from + Batcher.MAX_ITEMS, inSojourn.size())));
        }
        return PAUSE;
    }

    private void watch(List<Socket> sockets) {
        List<Map<String, Object>> items = sockets.stream()
                .map(socket -> Map.<String, Object>of("sessionId", socket.sessionId, "touch", socket.used.getAndSet(false))).toList();
        List<?> results = List.of();
        try {
            results = (List<?>) api.send("POST", "/v1/browser/watch", Map.of("items", items)).success().getOrDefault("results", results);
        } catch (SojournUnavailableException failure) {
            log.warn("Open sockets could not be checked. " + failure.getMessage());
        }
        for (int i = 0; i < sockets.size(); i++) {
            Map<String, Object> result = StoredSession.object(i < results.size() ? results.get(i) : null);
            if (result.get("live") instanceof Boolean live) {
                updateOrClose(sockets.get(i), live ? (String) result.get("sessionId") : null);
            } else if (Boolean.TRUE.equals(items.get(i).get("touch"))) {
                sockets.get(i).markActive();
            }
        }
    }

    private void watchInOldStore(Socket socket) {
        String token = repository.settings.transport().tokenOfOldId(socket.sessionId);
        boolean used = socket.used.getAndSet(false);
        try {
            StoredSession found = repository.store.read(List.of(token), used).session();
            socket.inOldStore = found != null && found.id().equals(socket.sessionId);
            updateOrClose(socket, found == null ? null : found.id());
        } catch (SojournUnavailableException failure) {
            socket.used.compareAndSet(false, used);
            log.debug("An open socket could not be checked. " + failure.getMessage());
        }
    }

    /** Records the current id of the socket's session. Null means that the session has ended, and closes the socket. */
    private void updateOrClose(Socket socket, @Nullable String sessionId) {
        if (sessionId == null) {
            open.remove(socket);
            closer.execute(socket.onEnd);
        } else {
            socket.sessionId = sessionId;
        }
    }
}
