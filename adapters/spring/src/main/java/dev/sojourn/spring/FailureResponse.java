package dev.sojourn.spring;

import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * Answers a request whose session cannot be read or saved. It does so at the moment of the failure, because an
 * exception handler or an error page would turn the exception into a 500 or a redirect to the login page.
 */
final class FailureResponse {

    private static final Log LOG = LogFactory.getLog(FailureResponse.class);
    private static final AtomicLong LAST_OUTAGE_LOGGED = new AtomicLong();

    /** Runs if a failure replaces the application's response, whose cookies then never reach the browser. */
    Runnable onCookiesDropped = () -> { };

    private final HttpServletResponse response;
    private @Nullable RuntimeException failure;
    private @Nullable RuntimeException failedLogin;
    private @Nullable SessionRefusedException refusal;
    private boolean sent;

    FailureResponse(HttpServletResponse response) {
        this.response = response;
    }

    /** Runs a step, unless an earlier one has failed. */
    void guard(Runnable step) {
        if (failure != null) {
            throw failure;
        }
        try {
            step.run();
        } catch (SojournUnavailableException | SessionAttributeException | InvalidWriteException failed) {
            throw answer(failed);
        }
    }

    /** Notes the exception of a refused login, in case no failure handler catches it. */
    RuntimeException remember(RuntimeException thrown, SessionRefusedException cause) {
        failedLogin = thrown;
        refusal = cause;
        return thrown;
    }

    /** Handles what the application threw, and says whether an error response has been sent. */
    boolean handle(Exception thrown) {
        for (Throwable cause = thrown; cause != null && failure == null; cause = cause.getCause()) {
            if (cause == failedLogin) {
                answer(refusal);
            } else if (cause instanceof SojournUnavailableException unavailable) {
                answer(unavailable);
            }
        }
        return sent;
    }

    boolean isAnswered() {
        return failure != null;
    }

    /** Throws a failure that came after the response had begun. The server then aborts the response. */
    void throwIfUnsent() {
        if (failure != null && !sent) {
            throw failure;
        }
    }

    RuntimeException answer(RuntimeException cause) {
        if (failure != null) {
            return cause;
        }
        failure = cause;
        if (cause instanceof SojournUnavailableException) {
            long second = Instant.now().getEpochSecond();
            if (LAST_OUTAGE_LOGGED.getAndSet(second) != second) {
                LOG.warn("Requests that need a session get 503. " + cause.getMessage());
            }
            send(HttpServletResponse.SC_SERVICE_UNAVAILABLE, "Sessions are unavailable. Try again in a moment.");
        } else if (cause instanceof SessionAttributeException) {
            LOG.error(cause.getMessage());
            send(HttpServletResponse.SC_INTERNAL_SERVER_ERROR, "The session could not be saved.");
        } else if (cause instanceof InvalidWriteException) {
            LOG.error(cause.getMessage());
            send(HttpServletResponse.SC_INTERNAL_SERVER_ERROR, cause.getMessage());
        } else {
            boolean atLimit = ((SessionRefusedException) cause).getReason() == SessionRefusedException.Reason.LIMIT;
            send(atLimit ? HttpServletResponse.SC_CONFLICT : HttpServletResponse.SC_FORBIDDEN, cause.getMessage());
        }
        return cause;
    }

    private void send(int status, String text) {
        if (response.isCommitted()) {
            return;
        }
        onCookiesDropped.run();
        // Without its CORS headers, a script on another origin could not see the status.
        Map<String, List<String>> cors = response.getHeaderNames().stream().distinct()
                .filter(name -> name.matches("(?i)Access-Control-.*|Vary"))
                .collect(Collectors.toMap(name -> name, name -> List.copyOf(response.getHeaders(name))));
        response.reset();
        cors.forEach((name, values) -> values.forEach(value -> response.addHeader(name, value)));
        byte[] body = (text + "\n").getBytes(StandardCharsets.UTF_8);
        response.setStatus(status);
        response.setContentType("text/plain;charset=UTF-8");
        response.setContentLength(body.length);
        response.setHeader("Cache-Control", "no-store");
        if (status == HttpServletResponse.SC_SERVICE_UNAVAILABLE) {
            response.setHeader("Retry-After", "1");
        }
        sent = true;
        try {
            response.getOutputStream().write(body);
            response.flushBuffer();
        } catch (IOException gone) {
            LOG.debug("The client left before it had its answer.", gone);
        }
    }
}
