package dev.sojourn.spring;

import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.security.core.Authentication;
import org.springframework.security.oauth2.client.oidc.authentication.logout.OidcLogoutToken;
import org.springframework.security.web.authentication.logout.LogoutHandler;

/**
 * Ends the sessions that an OpenID provider's logout token names, once Spring Security has checked the token. Spring's own
 * handler knows only this instance's logins, and sends their ids as cookies, which open nothing.
 */
record BackChannelLogout(SessionStore store, LogoutHandler springHandler) implements LogoutHandler {

    /** The filter's class is not public, and has no setter for its handler. */
    static final String FILTER = "org.springframework.security.config.annotation.web.configurers.oauth2.client.OidcBackChannelLogoutFilter";

    static void addTo(Filter filter, SessionStore store) {
        DirectFieldAccessor fields = new DirectFieldAccessor(filter);
        fields.setPropertyValue("logoutHandler", new BackChannelLogout(store, (LogoutHandler) fields.getPropertyValue("logoutHandler")));
    }

    /** Spring's handler repeats the token in a request to the application itself, which need not end anything again. */
    @Override
    public void logout(HttpServletRequest request, HttpServletResponse response, Authentication authentication) {
        if (authentication.getPrincipal() instanceof OidcLogoutToken token
                && request.getParameter("_spring_security_internal_logout") == null) {
            String sid = token.getSessionId();
            store.revokeUpstream(token.getClaimAsString("iss"), sid == null ? "subject" : "sid", sid == null ? token.getSubject() : sid);
        }
        springHandler.logout(request, response, authentication);
    }
}
