package dev.sojourn.spring;

import jakarta.servlet.http.HttpServletRequest;
import org.springframework.util.Assert;

/** Tells Sojourn how a login was earned. */
public final class SojournLogin {

    private final SecurityBridge security;

    SojournLogin(SojournSessionRepository repository) {
        this.security = repository.settings.security();
    }

    /**
     * Records that the request's user has passed a second factor, such as "otp", and gives the session a new id and token.
     * If nobody is logged in or the session has ended, it throws Spring Security's {@code SessionAuthenticationException},
     * or without Spring Security a {@link SessionRefusedException}.
     */
    public void recordSecondFactor(HttpServletRequest request, String method) {
        Assert.isTrue(method.matches(SojournProperties.NAME), "A method has 1 to 63 letters, digits, dots, dashes and underscores.");
        SojournSession session = SessionRequest.loggedInSession(request);
        if (session == null) {
            throw security.failedLogin(new SessionRefusedException(SessionRefusedException.Reason.ENDED));
        }
        session.writer.request.authenticate(session, () -> session.writer.recordFactor(session, method));
    }
}
