package dev.sojourn.spring;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationContext;
import org.springframework.session.web.http.CookieHttpSessionIdResolver;
import org.springframework.session.web.http.CookieSerializer;
import org.springframework.session.web.http.DefaultCookieSerializer;
import org.springframework.session.web.http.HttpSessionIdResolver;
import org.springframework.util.StringUtils;

/** Carries the token between browser and application, in the application's own cookie or header. */
final class TokenTransport implements SmartInitializingSingleton {

    private static final Pattern TOKEN = Pattern.compile("sjn_[\\w-]{36,58}");

    private final ApplicationContext context;
    private HttpSessionIdResolver resolver;
    private boolean wasBase64;
    private String jvmRoute = "";

    /** The resolver is fetched late, because the configuration that declares it may itself need the repository. */
    TokenTransport(ApplicationContext context) {
        this.context = context;
    }

    /**
     * Makes Spring's cookie hold the bare token, which forward auth and other applications can read. Moving over needs
     * the cookie's previous encoding. Spring has no getters for that, so its fields are read directly.
     */
    @Override
    public void afterSingletonsInstantiated() {
        resolver = context.getBeanProvider(HttpSessionIdResolver.class).getIfAvailable(() -> {
            CookieHttpSessionIdResolver byCookie = new CookieHttpSessionIdResolver();
            byCookie.setCookieSerializer(context.getBeanProvider(CookieSerializer.class)
                    .getIfAvailable(new BootSettings(context)::cookieSerializer));
            return byCookie;
        });
        if (resolver instanceof CookieHttpSessionIdResolver
                && new DirectFieldAccessor(resolver).getPropertyValue("cookieSerializer") instanceof DefaultCookieSerializer cookies) {
            DirectFieldAccessor fields = new DirectFieldAccessor(cookies);
            wasBase64 = Boolean.TRUE.equals(fields.getPropertyValue("useBase64Encoding"));
            jvmRoute = Objects.toString(fields.getPropertyValue("jvmRoute"), "");
            cookies.setUseBase64Encoding(false);
            fields.setPropertyValue("jvmRoute", null);
        }
    }

    /** A browser sends several values if it has cookies for several paths or domains. */
    List<String> read(HttpServletRequest request) {
        return resolver.resolveSessionIds(request).stream().filter(StringUtils::hasText).toList();
    }

    /** Sets the cookie, or clears it for {@link Visit#CLEAR_COOKIE}. */
    void write(HttpServletRequest request, HttpServletResponse response, String token) {
        if (token.equals(Visit.CLEAR_COOKIE)) {
            resolver.expireSession(request, response);
        } else {
            resolver.setSessionId(request, response, token);
        }
        if (!response.containsHeader("Cache-Control")) {
            response.setHeader("Cache-Control", "no-store");
        }
    }

    /**
     * Returns the mask for a browser's tokens, and for its id in Spring Session, from which a token can be derived. Other
     * cookie values are left out, because a browser could otherwise choose which parts of its stored values are replaced.
     */
    TokenMask maskOf(List<String> cookies, @Nullable String token, @Nullable Object oldId) {
        return new TokenMask(Stream.concat(cookies.stream().filter(cookie -> TOKEN.matcher(cookie).matches()),
                        Stream.of(token, oldIdOf(token), Objects.toString(oldId, null)))
                .filter(secret -> secret != null && secret.length() >= 16).distinct().toList());
    }

    /** Returns the cookie value for an id in Spring Session. */
    String tokenOfOldId(String id) {
        String value = id + jvmRoute;
        return wasBase64 ? Base64.getEncoder().encodeToString(value.getBytes(StandardCharsets.UTF_8)) : value;
    }

    /** Returns Spring Session's id for a token, or null if it cannot have one. Only the canonical encoding of an id counts. */
    @Nullable String oldIdOf(@Nullable String token) {
        if (token == null || token.startsWith("sjn_")) {
            return null;
        }
        try {
            String value = wasBase64 ? new String(Base64.getDecoder().decode(token), StandardCharsets.UTF_8) : token;
            String id = value.substring(0, Math.max(0, value.length() - jvmRoute.length()));
            return tokenOfOldId(id).equals(token) ? id : null;
        } catch (IllegalArgumentException notBase64) {
            return null;
        }
    }
}
