package dev.sojourn.spring;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.sojourn.spring.ApiClient.Answer;
import java.io.ByteArrayOutputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Combines the items of concurrent requests into one call to an operation that takes a list.
 *
 * <p>The thread that starts a batch sends it, so there is no background thread. If no other batch is in flight, it sends
 * at once. Otherwise it first waits for that batch's answer, and other threads add their items in the meantime.
 * No item joins a batch that has been sent, because the answer could then be older than a logout before the request.
 */
final class Batcher {

    static final int MAX_ITEMS = 64;
    /** The API accepts a body of 128 KiB, including the JSON around the items. */
    private static final int MAX_BYTES = 127 * 1024;

    private static final class Batch {

        final List<byte[]> items = new ArrayList<>();
        /** Null if the call got no answer. */
        final CompletableFuture<@Nullable Answer> answer = new CompletableFuture<>();
        /** What the next batch's sender waits for. It opens first, so that the next call starts before other threads wake. */
        final CountDownLatch finished = new CountDownLatch(1);
        int bytes;
        boolean open = true;
    }

    private final ApiClient api;
    private final String path;
    private final Duration maxWait;
    /** The newest batch. This field, and the items of an open batch, are guarded by this object's lock. */
    private @Nullable Batch newest;

    /** A batch waits at most {@code maxWait} for the previous one, so that one slow call does not hold up later requests. */
    Batcher(ApiClient api, String path, Duration maxWait) {
        this.api = api;
        this.path = path;
        this.maxWait = maxWait;
    }

    /** Takes an item as JSON, and returns its result or problem. */
    Answer send(byte[] item) {
        return sendInBatch(item, api.newDeadline());
    }

    /** As {@link #send}, but after a 503 or a lost answer it retries the item alone until the timeout. */
    Answer sendWithRetries(byte[] item) {
        long deadline = api.newDeadline();
        return ApiClient.withRetries(deadline, attempt -> attempt == 0 ? sendInBatch(item, deadline) : sendAlone(item, deadline));
    }

    private Answer sendInBatch(byte[] item, long deadline) {
        Batch previous;
        Batch batch;
        int index;
        synchronized (this) {
            previous = newest;
            if (newest == null || !newest.open || newest.items.size() == MAX_ITEMS || newest.bytes + item.length > MAX_BYTES) {
                newest = new Batch();
            }
            batch = newest;
            index = batch.items.size();
            batch.items.add(item);
            batch.bytes += item.length;
        }
        Answer answer = index == 0 ? sendAfter(previous, batch, deadline) : batch.answer.join();
        if (answer == null) {
            return sendAlone(item, deadline);
        }
        Answer result = answer.result(index, batch.items.size());
        // One invalid item can make the API refuse the whole list, and a slow item gets a 503 so that the others need not wait.
        // A 503 for the whole list is passed on, because more calls would add to an overload.
        boolean mayBeDueToOthers = answer.isSuccess() ? result.status() == 503 : answer.status() < 500;
        return mayBeDueToOthers && batch.items.size() > 1 ? sendAlone(item, deadline) : result;
    }

    private Answer sendAfter(@Nullable Batch previous, Batch batch, long deadline) {
        Answer answer = null;
        try {
            if (previous != null) {
                awaitBriefly(previous);
            }
            synchronized (this) {
                batch.open = false;
            }
            answer = post(batch.items, deadline);
            return answer;
        } finally {
            batch.finished.countDown();
            batch.answer.complete(answer);
        }
    }

    private void awaitBriefly(Batch batch) {
        try {
            batch.finished.await(maxWait.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private Answer sendAlone(byte[] item, long deadline) {
        return post(List.of(item), deadline).result(0, 1);
    }

    private Answer post(List<byte[]> items, long deadline) {
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        String separator = "{\"items\":[";
        for (byte[] item : items) {
            body.writeBytes(separator.getBytes(US_ASCII));
            body.writeBytes(item);
            separator = ",";
        }
        body.writeBytes("]}".getBytes(US_ASCII));
        return api.exchange("POST", path, body.toByteArray(), deadline);
    }
}
