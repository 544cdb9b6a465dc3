package dev.sojourn.spring;

import java.time.Duration;
import java.util.Iterator;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Imports the sessions that no request has used, and reports when none is left. On standby it only writes a heartbeat. */
final class BackgroundMove extends BackgroundJob {

    private static final Duration PAUSE = Duration.ofSeconds(1);
    private static final Duration HEARTBEAT_TTL = Duration.ofSeconds(15); // outlasts a long garbage collection
    private static final Duration PAUSE_WHEN_IDLE = Duration.ofSeconds(30);
    private static final int PROGRESS_EVERY = 10_000;

    private final MovingStore store;
    private final long nanosPerImport;

    BackgroundMove(MovingStore store, int rate) {
        this.store = store;
        this.nanosPerImport = TimeUnit.SECONDS.toNanos(1) / rate;
    }

    @Override
    Duration runOnce() throws InterruptedException {
        if (store instanceof StandbyStore) {
            store.old.markStandby(HEARTBEAT_TTL);
            return PAUSE;
        }
        // Checked before the scan, because the scan can miss a session that a standby instance creates meanwhile.
        boolean standby = store.old.hasStandby();
        int moved = 0;
        int unmovable = 0;
        try (Stream<String> ids = store.old.ids()) {
            for (Iterator<String> each = ids.iterator(); each.hasNext();) {
                try {
                    if (!move(each.next())) {
                        continue;
                    }
                    moved++;
                    if (moved % PROGRESS_EVERY == 0) {
                        log.info("Moving over: " + moved + " sessions imported so far.");
                    }
                } catch (UnmovableSessionException failure) {
                    unmovable++;
                    if (unmovable == 1) {
                        log.error("A session cannot move to Sojourn. " + failure.getMessage());
                    }
                }
            }
        }
        boolean finished = !standby && moved + unmovable == 0;
        if (moved + unmovable > 0) {
            log.info("Moving over: " + moved + " sessions imported in this pass, and " + unmovable + " left that cannot move.");
        } else if (finished && !store.finished) {
            log.info("Moving over has finished: Spring Session holds no live session. Remove sojourn.move-over.");
        }
        store.finished = finished;
        return finished || moved == 0 && unmovable > 0 ? PAUSE_WHEN_IDLE : PAUSE;
    }

    private boolean move(String id) throws InterruptedException {
        if (store.old.load(id) == null) {
            return false;
        }
        store.finished = false;
        long began = System.nanoTime();
        store.mover.move(id);
        TimeUnit.NANOSECONDS.sleep(nanosPerImport - (System.nanoTime() - began));
        return true;
    }
}
