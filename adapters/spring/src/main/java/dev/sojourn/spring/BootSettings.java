package dev.sojourn.spring;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.context.ApplicationContext;
import org.springframework.session.MapSession;
import org.springframework.session.SaveMode;
import org.springframework.session.SessionRepository;
import org.springframework.session.web.http.CookieSerializer;
import org.springframework.session.web.http.DefaultCookieSerializer;
import org.springframework.util.StringUtils;

/** Reads Boot's own session settings by name, because Boot 3 and 4 keep their classes in different packages. */
record BootSettings(ApplicationContext context, Binder binder) {

    private static final String COOKIE = "server.servlet.session.cookie.";

    BootSettings(ApplicationContext context) {
        this(context, Binder.get(context.getEnvironment()));
    }

    /** Returns a negative duration for "never". */
    Duration timeout() {
        Duration timeout = timeoutSetting().orElse(MapSession.DEFAULT_MAX_INACTIVE_INTERVAL);
        return timeout.isZero() ? Duration.ofSeconds(-1) : timeout;
    }

    Optional<Duration> timeoutSetting() {
        return seconds("spring.session.timeout").or(() -> seconds("server.servlet.session.timeout"));
    }

    Optional<Duration> declaredTimeout() {
        return declared("defaultMaxInactiveInterval", Duration.class);
    }

    SaveMode saveMode() {
        return declared("saveMode", SaveMode.class)
                .orElseGet(() -> ofRedisSessions("save-mode", SaveMode.class, SaveMode.ON_SET_ATTRIBUTE));
    }

    /**
     * Returns a setting of a repository that the application declares itself, as {@code @EnableRedisHttpSession} does.
     * Boot's settings do not reach such a repository, and it has no getters.
     */
    <T> Optional<T> declared(String field, Class<T> type) {
        return Stream.of(context.getBeanNamesForType(SessionRepository.class))
                .filter(name -> !context.isTypeMatch(name, SojournSessionRepository.class))
                .map(name -> new DirectFieldAccessor(context.getBean(name)))
                .filter(fields -> fields.isReadableProperty(field))
                .map(fields -> fields.getPropertyValue(field))
                .filter(type::isInstance).map(type::cast).findFirst();
    }

    <T> T ofRedisSessions(String name, Class<T> type, T fallback) {
        return binder.bind("spring.session.data.redis." + name, type)
                .orElseGet(() -> binder.bind("spring.session.redis." + name, type).orElse(fallback));
    }

    /** Makes the cookie that Boot would, for a Boot 4 application without Boot's session module. */
    CookieSerializer cookieSerializer() {
        DefaultCookieSerializer cookies = new DefaultCookieSerializer();
        binder.bind(COOKIE + "name", String.class).ifBound(cookies::setCookieName);
        binder.bind(COOKIE + "domain", String.class).ifBound(cookies::setDomainName);
        binder.bind(COOKIE + "path", String.class).ifBound(cookies::setCookiePath);
        binder.bind(COOKIE + "http-only", Boolean.class).ifBound(cookies::setUseHttpOnlyCookie);
        binder.bind(COOKIE + "secure", Boolean.class).ifBound(cookies::setUseSecureCookie);
        binder.bind(COOKIE + "partitioned", Boolean.class).ifBound(cookies::setPartitioned);
        binder.bind(COOKIE + "same-site", String.class).ifBound(value -> cookies.setSameSite(
                "omitted".equalsIgnoreCase(value) ? null : StringUtils.capitalize(value.toLowerCase(Locale.ROOT))));
        seconds(COOKIE + "max-age").ifPresent(age -> cookies.setCookieMaxAge((int) age.getSeconds()));
        cookies.setRememberMeRequestAttribute(
                "org.springframework.session.security.web.authentication.SpringSessionRememberMeServicesREMEMBER_ME_LOGIN_ATTR");
        return cookies;
    }

    private Optional<Duration> seconds(String name) {
        return Optional.ofNullable(binder.bind(name, String.class).orElse(null)).filter(StringUtils::hasText)
                .map(text -> DurationStyle.detectAndParse(text.strip(), ChronoUnit.SECONDS));
    }
}
