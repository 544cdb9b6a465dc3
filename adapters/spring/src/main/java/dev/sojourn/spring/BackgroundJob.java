package dev.sojourn.spring;

import java.time.Duration;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.context.SmartLifecycle;

/** Repeats a round of work on a thread of its own while the application runs. A round that fails is tried again. */
abstract class BackgroundJob implements SmartLifecycle {

    private static final int LONGEST_BACKOFF_SECONDS = 30;

    final Log log = LogFactory.getLog(getClass());
    private volatile @Nullable Thread thread;

    /** Does one round, and returns the pause before the next. */
    abstract Duration runOnce() throws InterruptedException;

    @Override
    public void start() {
        Thread started = new Thread(this::loop, "sojourn-" + getClass().getSimpleName());
        started.setDaemon(true);
        thread = started;
        started.start();
    }

    private void loop() {
        int backoffSeconds = 0;
        while (isRunningOnThisThread()) {
            try {
                Thread.sleep(backoffSeconds * 1000L);
                Thread.sleep(runOnce().toMillis());
                backoffSeconds = 0;
            } catch (InterruptedException stopped) {
                return;
            } catch (RuntimeException failure) {
                backoffSeconds = Math.min(Math.max(1, backoffSeconds * 2), LONGEST_BACKOFF_SECONDS);
                if (isRunningOnThisThread()) {
                    log.warn("A round failed, and is tried again in " + backoffSeconds + " s: " + failure.getMessage());
                }
            }
        }
    }

    final boolean isRunningOnThisThread() {
        return thread == Thread.currentThread();
    }

    @Override
    public void stop() {
        Thread running = thread;
        thread = null;
        if (running != null) {
            running.interrupt();
        }
    }

    @Override
    public boolean isRunning() {
        return thread != null;
    }
}
