package dev.sojourn.spring;

import static org.awaitility.Awaitility.await;

import jakarta.servlet.FilterChain;
import jakarta.servlet.http.Cookie;
import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.springframework.beans.factory.support.StaticListableBeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.context.annotation.ImportCandidates;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.MapConfigurationPropertySource;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.mock.web.MockHttpServletRequest;
import org.springframework.mock.web.MockHttpServletResponse;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextImpl;
import org.springframework.session.web.http.SessionRepositoryFilter;
import org.springframework.util.ClassUtils;

/** The real servers that all tests share. They end with the JVM. */
final class Servers {

    static final Duration PATIENCE = Duration.ofSeconds(60);
    static final String URL = "http://127.0.0.1:" + freePort();
    static final int REDIS_PORT = freePort();
    static final ApiClient API = clientOf(URL);

    static {
        try {
            Path directory = Files.createTempDirectory(Path.of("target"), "servers").toAbsolutePath();
            start(directory, Objects.requireNonNull(System.getenv("SOJOURN_BINARY"), "Set SOJOURN_BINARY, or run make test-spring-adapter"),
                    "dev", "--data-dir", directory.toString(), "--listen", URI.create(URL).getAuthority(), "--ops-listen", "127.0.0.1:0");
            start(directory, "redis-server", "--bind", "127.0.0.1", "--port", "" + REDIS_PORT, "--save", "", "--dbfilename", "old.rdb");
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        await().atMost(PATIENCE).pollInSameThread().ignoreExceptions()
                .until(() -> API.send("GET", "/v1/policies", null).status() == 200);
    }

    private Servers() {
    }

    /** Returns an application that has nothing but the starter and its two settings. */
    static WebApplicationContextRunner application() {
        return new WebApplicationContextRunner()
                .withConfiguration(autoConfigurations("Sojourn|Session|SessionDataRedis"))
                .withPropertyValues("sojourn.url=" + URL, "sojourn.api-key=dev", "sojourn.timeout=20s");
    }

    /** Finds auto-configurations by a pattern for their names, because Boot 3 and 4 keep them in different packages. */
    static AutoConfigurations autoConfigurations(String names) {
        return AutoConfigurations.of(ImportCandidates.load(AutoConfiguration.class, null).getCandidates().stream()
                .filter(name -> name.matches(".*\\.(" + names + ")AutoConfiguration"))
                .map(name -> ClassUtils.resolveClassName(name, null)).toArray(Class<?>[]::new));
    }

    static ApiClient clientOf(String url) {
        Binder settings = new Binder(new MapConfigurationPropertySource(Map.of("url", url, "api-key", "dev", "timeout", "20s")));
        return new ApiClient(settings.bindOrCreate("", SojournProperties.class),
                new StaticListableBeanFactory().getBeanProvider(SslBundles.class));
    }

    static String newUser() {
        return "user-" + UUID.randomUUID();
    }

    /** Logs a user in as an application that stores nothing of its own. */
    static String logInElsewhere(String user) {
        return (String) API.send("POST", "/v1/sessions", Map.of("userId", user)).success().get("token");
    }

    static String logIn(ApplicationContext application, String user) throws Exception {
        return tokenAfter(application, null, request -> request.getSession().setAttribute(SessionSettings.CONTEXT, contextOf(user)));
    }

    /** Returns the cookie that a page sets. */
    static String tokenAfter(ApplicationContext application, String cookie, Consumer<HttpServletRequest> body) throws Exception {
        return serve(application, cookie, page(body)).getCookie("SESSION").getValue();
    }

    /** Returns null if the token opens nothing. */
    static StoredSession peek(String token) {
        Visit visit = Visit.of(List.of(token), API.send("POST", "/v1/browser/read",
                Map.of("items", List.of(Map.of("cookies", List.of(token), "sharedLogin", true, "touch", false)))).result(0, 1).success());
        return visit.state() == Visit.State.LATE ? null : visit.session();
    }

    /** Returns all of a session's attributes as text, with the serialized ones decoded. */
    static String storedText(String token) {
        return StoredSession.of(API.send("GET", "/v1/sessions/" + peek(token).id(), null).success()).attributes().values().stream()
                .map(json -> json instanceof Map<?, ?> typed && "serialized".equals(typed.get("@type"))
                        ? new String(Base64.getDecoder().decode((String) typed.get("value")), StandardCharsets.ISO_8859_1) : "" + json)
                .collect(Collectors.joining("\n"));
    }

    static String historyOf(String user) {
        return API.send("GET", "/v1/users/" + user + "/events", null).success().toString();
    }

    static SecurityContext contextOf(String user) {
        return new SecurityContextImpl(UsernamePasswordAuthenticationToken.authenticated(user, null, List.of()));
    }

    /** Runs a page behind the application's session filter. */
    static MockHttpServletResponse serve(ApplicationContext context, String cookie, FilterChain page) throws Exception {
        MockHttpServletRequest request = new MockHttpServletRequest("GET", "");
        if (cookie != null) {
            request.setCookies(new Cookie("SESSION", cookie));
        }
        MockHttpServletResponse response = new MockHttpServletResponse();
        context.getBean(SessionRepositoryFilter.class).doFilter(request, response, page);
        return response;
    }

    static FilterChain page(Consumer<HttpServletRequest> body) {
        return (request, response) -> body.accept((HttpServletRequest) request);
    }

    static int freePort() {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static void start(Path directory, String... command) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(command).directory(directory.toFile()).redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(directory.resolve("log").toFile()));
        builder.environment().keySet().removeIf(name -> name.startsWith("SOJOURN_"));
        Runtime.getRuntime().addShutdownHook(new Thread(builder.start()::destroy));
    }
}
