package dev.sojourn.spring;

import jakarta.servlet.http.HttpServletRequest;
import java.time.Instant;
import java.util.Date;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.security.web.authentication.rememberme.PersistentRememberMeToken;
import org.springframework.security.web.authentication.rememberme.PersistentTokenRepository;

/**
 * Wraps the repository of persistent remember-me tokens. Spring replaces a token and its date before the login is accepted,
 * so a refused browser would get a cookie that is newer than the revocation. Here the date waits for the login.
 */
record RememberMeTokens(PersistentTokenRepository repository) implements PersistentTokenRepository {

    private static final String PRESENTED = RememberMeTokens.class.getName() + ".presented";
    private static final String CONFIRMATION = RememberMeTokens.class.getName() + ".confirmation";
    /** Begins the value of a token whose login was refused. The repository cannot delete a single series. */
    private static final String REFUSED = "refused:";

    static @Nullable Instant dateOfPresented(HttpServletRequest request) {
        return request.getAttribute(PRESENTED) instanceof PersistentRememberMeToken token
                ? Instant.ofEpochMilli(token.getDate().getTime()) : null;
    }

    /** Gives its new date to the token of the current request, whose login has been accepted. */
    static void confirmUse() {
        SessionRequest session = SessionRequest.CURRENT.get();
        if (session != null && session.request.getAttribute(CONFIRMATION) instanceof Runnable confirmation) {
            session.request.removeAttribute(CONFIRMATION);
            confirmation.run();
        }
    }

    @Override
    public @Nullable PersistentRememberMeToken getTokenForSeries(String series) {
        PersistentRememberMeToken token = repository.getTokenForSeries(series);
        if (token != null && token.getTokenValue().startsWith(REFUSED)) {
            return null; // Spring would take any value for a stolen one, and delete the user's newer tokens
        }
        SessionRequest session = SessionRequest.CURRENT.get();
        if (session != null) {
            session.request.setAttribute(PRESENTED, token);
        }
        return token;
    }

    @Override
    public void updateToken(String series, String value, Date lastUsed) {
        SessionRequest session = SessionRequest.CURRENT.get();
        if (session == null || !(session.request.getAttribute(PRESENTED) instanceof PersistentRememberMeToken old)) {
            repository.updateToken(series, value, lastUsed);
            return;
        }
        repository.updateToken(series, value, old.getDate());
        session.request.setAttribute(CONFIRMATION, (Runnable) () -> repository.updateToken(series, value, lastUsed));
        session.onRefusal = () -> repository.updateToken(series, REFUSED + UUID.randomUUID(), old.getDate());
        // The browser then keeps its old value, which Spring would take for a stolen one.
        session.failure.onCookiesDropped = () -> repository.updateToken(series, old.getTokenValue(), old.getDate());
    }

    @Override
    public void createNewToken(PersistentRememberMeToken token) {
        repository.createNewToken(token);
    }

    @Override
    public void removeUserTokens(String username) {
        repository.removeUserTokens(username);
    }
}
