package dev.sojourn.spring;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.context.ApplicationListener;
import org.springframework.security.authentication.AccountStatusException;
import org.springframework.security.authentication.AccountStatusUserDetailsChecker;
import org.springframework.security.authentication.AuthenticationTrustResolver;
import org.springframework.security.authentication.AuthenticationTrustResolverImpl;
import org.springframework.security.authentication.LockedException;
import org.springframework.security.authentication.event.AuthenticationSuccessEvent;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.GrantedAuthority;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.core.context.SecurityContextImpl;
import org.springframework.security.core.session.SessionIdChangedEvent;
import org.springframework.security.core.userdetails.UserDetails;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.core.userdetails.UsernameNotFoundException;
import org.springframework.security.oauth2.core.oidc.user.OidcUser;
import org.springframework.security.web.authentication.preauth.PreAuthenticatedAuthenticationToken;
import org.springframework.security.web.authentication.session.SessionAuthenticationException;
import org.springframework.security.web.authentication.switchuser.SwitchUserGrantedAuthority;
import org.springframework.util.ClassUtils;

/** Connects sessions with Spring Security. Of several services, Spring would take one that is named like the parameter. */
record SpringSecurityBridge(ObjectProvider<AuthenticationLoader> loader, ObjectProvider<UserDetailsService> anyUserService,
        RememberMeCookies rememberMe, ApplicationEventPublisher events)
        implements SecurityBridge, ApplicationListener<AuthenticationSuccessEvent> {

    private static final AuthenticationTrustResolver TRUST = new AuthenticationTrustResolverImpl();
    private static final Pattern FACTOR = Pattern.compile("FACTOR_(" + SojournProperties.NAME + ")");
    private static final boolean HAS_OIDC = ClassUtils.isPresent("org.springframework.security.oauth2.core.oidc.user.OidcUser",
            SpringSecurityBridge.class.getClassLoader());

    /** Tells a login from a context that is merely saved again. */
    @Override
    public void onApplicationEvent(AuthenticationSuccessEvent event) {
        SessionRequest request = SessionRequest.CURRENT.get();
        if (request != null) {
            request.authentication = event.getAuthentication();
        }
    }

    @Override
    public @Nullable String nameOf(@Nullable Object context) {
        Authentication authentication = context instanceof SecurityContext security ? security.getAuthentication() : null;
        return TRUST.isAuthenticated(authentication) ? authentication.getName() : null;
    }

    @Override
    public @Nullable Object principalOf(@Nullable Object context) {
        return context instanceof SecurityContext security && security.getAuthentication() != null
                ? security.getAuthentication().getPrincipal() : null;
    }

    @Override
    public boolean isActive(Object authentication) {
        return SecurityContextHolder.getContext().getAuthentication() == authentication;
    }

    @Override
    public Login loginOf(Object context, @Nullable Object checked) {
        Authentication stored = ((SecurityContext) context).getAuthentication();
        Authentication fresh = checked instanceof Authentication event && stored.getName().equals(event.getName()) ? event : null;
        List<GrantedAuthority> authorities = new ArrayList<>(stored.getAuthorities());
        if (fresh != null) {
            authorities.addAll(fresh.getAuthorities());
        }
        Instant cookieIssuedAt = TRUST.isRememberMe(stored) ? rememberMe.beginLogin(stored) : null;
        return new Login(fresh != null, methodsOf(authorities), upstreamOf(fresh == null ? stored : fresh), cookieIssuedAt,
                impersonatorOf(stored));
    }

    /** Spring Security 7 names each factor by an authority, such as FACTOR_OTT. */
    private static List<String> methodsOf(List<GrantedAuthority> authorities) {
        Set<String> methods = new LinkedHashSet<>();
        for (GrantedAuthority authority : authorities) {
            Matcher factor = FACTOR.matcher(String.valueOf(authority.getAuthority()));
            if (factor.matches()) {
                methods.add("PASSWORD".equals(factor.group(1)) ? "pwd" : factor.group(1).toLowerCase(Locale.ROOT));
            }
        }
        return List.copyOf(methods);
    }

    private static Map<String, String> upstreamOf(Authentication authentication) {
        Map<String, String> upstream = new HashMap<>();
        if (HAS_OIDC && authentication.getPrincipal() instanceof OidcUser user) {
            Map<String, Object> claims = user.getIdToken().getClaims();
            upstream.put("issuer", Objects.toString(claims.get("iss"), null));
            upstream.put("subject", Objects.toString(claims.get("sub"), null));
            upstream.put("sid", Objects.toString(claims.get("sid"), null));
            upstream.values().removeIf(Objects::isNull);
        }
        return upstream;
    }

    private static @Nullable String impersonatorOf(Authentication authentication) {
        for (GrantedAuthority authority : authentication.getAuthorities()) {
            if (authority instanceof SwitchUserGrantedAuthority switched) {
                return switched.getSource().getName();
            }
        }
        return null;
    }

    /** The remember-me filter puts the context in its holder before it saves it, and goes on with the request if that fails. */
    @Override
    public void clear(Object context) {
        ((SecurityContext) context).setAuthentication(null);
    }

    /** With several services there is no telling which one decides. */
    @Override
    public @Nullable Function<String, @Nullable Object> userLookup() {
        AuthenticationLoader chosen = loader.getIfAvailable(() -> anyUserService.getIfUnique() == null ? null : this::loadUser);
        return chosen == null ? null : name -> Optional.ofNullable(chosen.load(name)).map(SecurityContextImpl::new).orElse(null);
    }

    private @Nullable Authentication loadUser(String name) {
        try {
            UserDetails user = anyUserService.getObject().loadUserByUsername(name);
            new AccountStatusUserDetailsChecker().check(user);
            return new PreAuthenticatedAuthenticationToken(user, null, user.getAuthorities());
        } catch (UsernameNotFoundException | AccountStatusException unwelcome) {
            return null;
        }
    }

    @Override
    public RuntimeException failedLogin(SessionRefusedException refusal) {
        return refusal.getReason() == SessionRefusedException.Reason.LOCKED
                ? new LockedException(refusal.getMessage())
                : new SessionAuthenticationException(refusal.getMessage());
    }

    /** An in-memory {@code SessionRegistry} notes a session's id before the login gives it its final one. */
    @Override
    public void idChanged(String oldId, String newId) {
        events.publishEvent(new SessionIdChangedEvent(this) {
            @Override
            public String getOldSessionId() {
                return oldId;
            }

            @Override
            public String getNewSessionId() {
                return newId;
            }
        });
    }
}
