package dev.sojourn.spring;

import jakarta.servlet.http.HttpServletRequest;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationListener;
import org.springframework.security.authentication.RememberMeAuthenticationToken;
import org.springframework.security.authentication.event.InteractiveAuthenticationSuccessEvent;
import org.springframework.security.core.Authentication;
import org.springframework.security.web.authentication.rememberme.AbstractRememberMeServices;
import org.springframework.security.web.authentication.rememberme.InvalidCookieException;
import org.springframework.security.web.authentication.rememberme.PersistentTokenBasedRememberMeServices;
import org.springframework.security.web.authentication.rememberme.PersistentTokenRepository;
import org.springframework.security.web.authentication.rememberme.TokenBasedRememberMeServices;
import org.springframework.util.ReflectionUtils;

/**
 * Tells when a remember-me cookie was issued, so that Sojourn can refuse one from before a revocation or a lock.
 * Spring Security has no public methods for this.
 */
final class RememberMeCookies implements ApplicationListener<InteractiveAuthenticationSuccessEvent> {

    /** The issue time of a cookie whose age is unknown. It is older than any revocation, so any revocation refuses the cookie. */
    private static final Instant UNKNOWN = Instant.EPOCH;
    private static final Duration CLOCK_SKEW = Duration.ofMinutes(1);

    private final List<AbstractRememberMeServices> all = new CopyOnWriteArrayList<>();
    private final RemoteStore remote;

    RememberMeCookies(RemoteStore remote) {
        this.remote = remote;
    }

    void watch(AbstractRememberMeServices services) {
        if (!all.contains(services)) {
            all.add(services);
            remote.rememberSeconds = Math.max(remote.rememberSeconds, SessionSettings.seconds(validityOf(services)));
            if (services instanceof PersistentTokenBasedRememberMeServices) {
                wrapTokenRepositories(services);
            }
        }
    }

    /** Spring's field is private, so a subclass often keeps the repository in a field of its own too. */
    private static void wrapTokenRepositories(AbstractRememberMeServices services) {
        ReflectionUtils.doWithFields(services.getClass(), field -> {
            ReflectionUtils.makeAccessible(field);
            if (field.get(services) instanceof PersistentTokenRepository repository) {
                field.set(services, new RememberMeTokens(repository));
            }
        }, field -> field.getType() == PersistentTokenRepository.class && !Modifier.isStatic(field.getModifiers()));
    }

    /**
     * Prepares a login by the request's cookie, and returns when that was issued. Services may share a key, and then only
     * one of them has checked its cookie. So the earliest time counts.
     */
    Instant beginLogin(Authentication remembered) {
        SessionRequest session = SessionRequest.CURRENT.get();
        if (session == null || !(remembered instanceof RememberMeAuthenticationToken token)) {
            return UNKNOWN;
        }
        session.afterLogin.add(RememberMeTokens::confirmUse);
        Instant now = Instant.now();
        return all.stream().filter(services -> services.getKey().hashCode() == token.getKeyHash())
                .map(services -> issuedAt(services, session.request)).filter(Objects::nonNull).min(Comparator.naturalOrder())
                .filter(time -> time.isAfter(UNKNOWN) && time.isBefore(now.plus(CLOCK_SKEW)))
                .map(time -> time.isAfter(now) ? now : time).orElse(UNKNOWN);
    }

    /** Returns null if the request has no cookie for these services. A hash-based cookie holds only its expiry. */
    private static @Nullable Instant issuedAt(AbstractRememberMeServices services, HttpServletRequest request) {
        Object cookie = call(services, "extractRememberMeCookie", request);
        if (cookie == null) {
            return null;
        }
        if (services instanceof PersistentTokenBasedRememberMeServices) {
            return Objects.requireNonNullElse(RememberMeTokens.dateOfPresented(request), UNKNOWN);
        }
        if (!(services instanceof TokenBasedRememberMeServices)
                || method(services, "calculateLoginLifetime").getDeclaringClass() != TokenBasedRememberMeServices.class) {
            return UNKNOWN;
        }
        try {
            String[] parts = (String[]) call(services, "decodeCookie", cookie);
            return parts.length < 2 ? UNKNOWN : Instant.ofEpochMilli(Long.parseLong(parts[1])).minus(validityOf(services));
        } catch (InvalidCookieException | IllegalArgumentException malformed) {
            return UNKNOWN;
        }
    }

    private static Duration validityOf(AbstractRememberMeServices services) {
        int seconds = (Integer) call(services, "getTokenValiditySeconds");
        return Duration.ofSeconds(seconds < 0 ? AbstractRememberMeServices.TWO_WEEKS_S : seconds);
    }

    /** A stateless filter chain accepts a cookie without any login in Sojourn. */
    @Override
    public void onApplicationEvent(InteractiveAuthenticationSuccessEvent event) {
        if (event.getAuthentication() instanceof RememberMeAuthenticationToken) {
            RememberMeTokens.confirmUse();
        }
    }

    private static @Nullable Object call(AbstractRememberMeServices services, String name, Object... arguments) {
        Method method = method(services, name);
        ReflectionUtils.makeAccessible(method);
        return ReflectionUtils.invokeMethod(method, services, arguments);
    }

    private static Method method(AbstractRememberMeServices services, String name) {
        return Objects.requireNonNull(ReflectionUtils.findMethod(services.getClass(), name, (Class<?>[]) null), name);
    }
}
