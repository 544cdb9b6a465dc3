package dev.sojourn.spring;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.jr.ob.JSON;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntFunction;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.apache.hc.core5.http.ContentType;
import org.apache.hc.core5.http.HttpConnection;
import org.apache.hc.core5.http.HttpException;
import org.apache.hc.core5.http.HttpHost;
import org.apache.hc.core5.http.HttpRequest;
import org.apache.hc.core5.http.HttpResponse;
import org.apache.hc.core5.http.impl.Http1StreamListener;
import org.apache.hc.core5.http.impl.bootstrap.HttpRequester;
import org.apache.hc.core5.http.impl.bootstrap.RequesterBootstrap;
import org.apache.hc.core5.http.io.SocketConfig;
import org.apache.hc.core5.http.io.entity.ByteArrayEntity;
import org.apache.hc.core5.http.io.entity.EntityUtils;
import org.apache.hc.core5.http.message.BasicClassicHttpRequest;
import org.apache.hc.core5.http.protocol.HttpCoreContext;
import org.apache.hc.core5.http.protocol.HttpProcessorBuilder;
import org.apache.hc.core5.http.protocol.RequestContent;
import org.apache.hc.core5.http.protocol.RequestTargetHost;
import org.apache.hc.core5.io.CloseMode;
import org.apache.hc.core5.util.TimeValue;
import org.apache.hc.core5.util.Timeout;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.util.StringUtils;

/** Calls Sojourn's API over pooled connections. Each call ends within the timeout, including its retries. */
final class ApiClient implements AutoCloseable {

    /** Other applications' attributes may hold any JSON that fits a session, so Jackson's limits are raised to that. */
    private static final JSON JSON_CODEC = JSON.builder(JsonFactory.builder()
                    .streamReadConstraints(StreamReadConstraints.builder().maxNumberLength(1 << 16).maxNameLength(1 << 16).build())
                    .build())
            .enable(JSON.Feature.WRITE_NULL_PROPERTIES)
            .disable(JSON.Feature.FAIL_ON_DUPLICATE_MAP_KEYS, JSON.Feature.USE_DEFERRED_MAPS)
            .build();
    private static final int MAX_CONNECTIONS = 1000;
    private static final long FIRST_BACKOFF_MILLIS = 100;
    private static final long MAX_BACKOFF_MILLIS = 800;
    /** The time that this thread's current call has left. */
    private static final ThreadLocal<Timeout> TIME_LEFT = new ThreadLocal<>();

    private final HttpRequester requester;
    private final HttpHost host;
    private final String basePath;
    private final ApiKey key;
    private final Duration timeout;

    /** Checks the settings, since every mode of the starter needs a client. */
    ApiClient(SojournProperties properties, ObjectProvider<SslBundles> bundles) {
        properties.check();
        URI address = properties.address();
        try {
            this.host = HttpHost.create(address.getScheme() + "://" + address.getRawAuthority());
        } catch (URISyntaxException | IllegalArgumentException malformed) {
            throw new SettingException("Check the host and the port of sojourn.url.");
        }
        this.basePath = address.getRawPath();
        this.key = new ApiKey(properties);
        this.timeout = properties.timeout();
        RequesterBootstrap bootstrap = RequesterBootstrap.bootstrap()
                .setHttpProcessor(HttpProcessorBuilder.create().addAll(new RequestContent(), new RequestTargetHost()).build())
                .setSocketConfig(SocketConfig.custom().setSoTimeout(Timeout.of(timeout)).setTcpNoDelay(true).build())
                .setSslSetupHandler(parameters -> parameters.setEndpointIdentificationAlgorithm("HTTPS"))
                .setStreamListener(new DeadlineListener())
                .setTimeToLive(Timeout.ofMinutes(1)) // so that a changed address and new replicas are found
                .setMaxTotal(MAX_CONNECTIONS)
                .setDefaultMaxPerRoute(MAX_CONNECTIONS);
        if (StringUtils.hasText(properties.sslBundle())) {
            bootstrap.setSslContext(bundles.getObject().getBundle(properties.sslBundle().strip()).createSslContext());
        }
        this.requester = bootstrap.create();
    }

    /** A success, or one of Sojourn's problems. */
    record Answer(int status, Map<String, Object> body) {

        boolean is(String code) {
            return status >= 400 && code.equals(body.get("code"));
        }

        boolean isSuccess() {
            return status / 100 == 2;
        }

        /** Returns the body of a success. A problem that the caller has not handled counts as an outage. */
        Map<String, Object> success() {
            if (!isSuccess()) {
                throw new SojournUnavailableException(status, body.get("code") + ": " + body.get("detail"));
            }
            return body;
        }

        /** Returns the answer to one item of a list of reads or commits. If the whole list failed, that is each item's answer. */
        Answer result(int index, int listSize) {
            if (!isSuccess()) {
                return this;
            }
            if (!(body.get("results") instanceof List<?> results) || results.size() != listSize) {
                return notFromSojourn(status);
            }
            Map<String, Object> result = StoredSession.object(results.get(index));
            Map<String, Object> problem = StoredSession.object(result.get("error"));
            if (problem.get("status") instanceof Integer itemStatus) {
                return new Answer(itemStatus, problem);
            }
            return result.get("state") instanceof String ? new Answer(status, result) : notFromSojourn(status);
        }

        private static Answer notFromSojourn(int status) {
            return new Answer(502, Map.of("code", "not_json", "detail", "an answer with the status " + status + " is not Sojourn's"));
        }
    }

    /** Returns the {@link System#nanoTime()} by which a call that begins now must end. */
    long newDeadline() {
        return System.nanoTime() + timeout.toNanos();
    }

    Answer send(String method, String path, @Nullable Map<String, ?> body) {
        return exchange(method, path, body == null ? null : toJson(body), newDeadline());
    }

    Answer postWithRetries(String path, byte[] body) {
        long deadline = newDeadline();
        return withRetries(deadline, attempt -> exchange("POST", path, body, deadline));
    }

    /** Adds the time that the API holds a pull open to the timeout. */
    Answer pull(String path, int max, Duration wait) {
        return exchange("POST", path, toJson(Map.of("max", max, "waitSeconds", wait.toSeconds())), newDeadline() + wait.toNanos());
    }

    /** Retries a call after a 503 or a lost answer, until the deadline. The call is given its attempt's number, from 0. */
    static Answer withRetries(long deadline, IntFunction<Answer> call) {
        long backoff = FIRST_BACKOFF_MILLIS;
        for (int attempt = 0; ; attempt++) {
            try {
                Answer answer = call.apply(attempt);
                if (answer.status() < 502 || !sleep(backoff, deadline)) {
                    return answer;
                }
            } catch (SojournUnavailableException noAnswer) {
                if (!sleep(backoff, deadline)) {
                    throw noAnswer;
                }
            }
            backoff = Math.min(2 * backoff, MAX_BACKOFF_MILLIS);
        }
    }

    /** Sends a request. It is sent again only if the key file has changed, or once if the connection fails. */
    Answer exchange(String method, String path, byte @Nullable [] body, long deadline) {
        // A patch may have been applied, and a second one could overwrite a newer write.
        boolean mayReconnect = !method.equals("PATCH");
        while (true) {
            String usedKey = key.get();
            TIME_LEFT.set(Timeout.ofMilliseconds(Math.max(1, millisUntil(deadline))));
            BasicClassicHttpRequest request = new BasicClassicHttpRequest(method, host, basePath + path);
            request.addHeader("Authorization", "Bearer " + usedKey);
            request.setEntity(body == null ? null : new ByteArrayEntity(body, ContentType.APPLICATION_JSON));
            try {
                Answer answer = requester.execute(host, request, TIME_LEFT.get(), HttpCoreContext.create(), ApiClient::read);
                if (answer.status() != 401 || key.reread().equals(usedKey)) {
                    return answer;
                }
            } catch (IOException | HttpException failure) {
                // If the server has closed a pooled connection, it has probably closed the other idle ones too.
                requester.closeIdle(TimeValue.ZERO_MILLISECONDS);
                if (!mayReconnect || !sleep(0, deadline)) {
                    throw new SojournUnavailableException("Sojourn at " + host + " did not answer: " + failure, failure);
                }
                mayReconnect = false;
            }
        }
    }

    static byte[] toJson(Object value) {
        try {
            return JSON_CODEC.asBytes(value);
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
    }

    private static Answer read(ClassicHttpResponse response) throws IOException {
        int status = response.getCode();
        if (status == 204) {
            return new Answer(status, Map.of());
        }
        byte[] body = response.getEntity() == null ? new byte[0] : EntityUtils.toByteArray(response.getEntity());
        try {
            return new Answer(status, Objects.requireNonNullElse(JSON_CODEC.mapFrom(body), Map.of()));
        } catch (IOException notJson) {
            return Answer.notFromSojourn(status);
        }
    }

    /** Sleeps and returns true, unless that would leave no time for another attempt. */
    private static boolean sleep(long millis, long deadline) {
        boolean hasTime = millisUntil(deadline) >= millis + 10;
        LockSupport.parkNanos(hasTime ? TimeUnit.MILLISECONDS.toNanos(millis) : 0);
        return hasTime && !Thread.currentThread().isInterrupted();
    }

    private static long millisUntil(long deadline) {
        return TimeUnit.NANOSECONDS.toMillis(deadline - System.nanoTime());
    }

    @Override
    public void close() {
        requester.close(CloseMode.IMMEDIATE);
    }

    /** Sets a pooled connection's timeout to the time that its current call has left. */
    private static final class DeadlineListener implements Http1StreamListener {

        @Override
        public void onRequestHead(HttpConnection connection, HttpRequest request) {
            connection.setSocketTimeout(TIME_LEFT.get());
        }

        @Override
        public void onResponseHead(HttpConnection connection, HttpResponse response) {
        }

        @Override
        public void onExchangeComplete(HttpConnection connection, boolean keepAlive) {
        }
    }
}
