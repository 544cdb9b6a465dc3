package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.servlet.http.Cookie;
import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.mock.web.MockHttpServletRequest;
import org.springframework.mock.web.MockHttpServletResponse;
import org.springframework.security.web.savedrequest.DefaultSavedRequest;
import org.springframework.security.web.savedrequest.HttpSessionRequestCache;
import org.springframework.security.web.savedrequest.SimpleSavedRequest;
import org.springframework.session.web.http.HeaderHttpSessionIdResolver;
import org.springframework.session.web.http.HttpSessionIdResolver;
import org.springframework.session.web.http.SessionRepositoryFilter;

/** No attribute holds a token that opens the session. */
class StoredTokensTest {

    /** A search for the token finds nothing in what this serializer writes. */
    private static final class Scrambling implements AttributeSerializer {

        private final AttributeSerializer java = new FilteredJavaSerializer(List.of(), getClass().getClassLoader());

        @Override
        public byte[] serialize(Object value) throws IOException {
            return Base64.getEncoder().encode(java.serialize(value));
        }

        @Override
        public Object deserialize(byte[] bytes) throws IOException {
            return java.deserialize(Base64.getDecoder().decode(bytes));
        }
    }

    private static MockHttpServletRequest requestWithTokenEverywhere(String token) {
        MockHttpServletRequest request = new MockHttpServletRequest("POST", "/orders;jsessionid=" + token);
        request.setCookies(new Cookie("SESSION", token), new Cookie("remember-me", "a-lasting-login"));
        request.addHeader("X-Shop-Session", token);
        request.addHeader("Authorization", "Bearer a-lasting-login");
        request.addHeader("Referer", "http://localhost/?session=" + token);
        request.addHeader("Accept", "text/html");
        request.setQueryString("page=2&session=" + token);
        request.setParameters(Map.of("page", "2", "item", "tea", "session", token));
        return request;
    }

    private static void serve(ApplicationContext context, HttpServletRequest request, Consumer<HttpServletRequest> page) throws Exception {
        context.getBean(SessionRepositoryFilter.class).doFilter(request, new MockHttpServletResponse(), Servers.page(page));
    }

    @Test
    void aSavedRequestLosesItsCredentialsWithAnySerializerAndStillReplays() {
        WebApplicationContextRunner byCookie = Servers.application().withBean(AttributeSerializer.class, Scrambling::new);
        HttpSessionIdResolver header = new HeaderHttpSessionIdResolver("X-Shop-Session");
        HttpSessionRequestCache cache = new HttpSessionRequestCache();
        List.of(byCookie, byCookie.withBean(HttpSessionIdResolver.class, () -> header)).forEach(application -> application.run(context -> {
            String token = Servers.logInElsewhere(Servers.newUser());
            serve(context, requestWithTokenEverywhere(token), request -> {
                cache.saveRequest(request, null);
                request.getSession().setAttribute("simple", new SimpleSavedRequest(new DefaultSavedRequest(request)));
            });

            assertThat(Servers.storedText(token).lines().map(Base64.getDecoder()::decode)).hasSize(2).allSatisfy(bytes ->
                    assertThat(new String(bytes, StandardCharsets.ISO_8859_1)).contains("/orders")
                            .doesNotContain(token, "a-lasting-login"));

            MockHttpServletRequest again = new MockHttpServletRequest("GET", "/orders");
            again.setQueryString("page=2&session=&continue");
            again.setCookies(new Cookie("SESSION", token));
            again.addHeader("X-Shop-Session", token);
            serve(context, again, request -> {
                assertThat(cache.getRequest(request, null).getRedirectUrl()).isEqualTo("http://localhost/orders?page=2&session=&continue");
                HttpServletRequest replay = cache.getMatchingRequest(request, null);
                assertThat(List.of(replay.getMethod(), replay.getParameter("item"), replay.getHeader("accept")))
                        .containsExactly("POST", "tea", "text/html");
            });
        }));
    }

    @Test
    void aTokenInsideAnyOtherObjectIsMaskedAndComesBack() {
        Servers.application().run(context -> {
            String token = Servers.logIn(context, Servers.newUser());
            Servers.serve(context, token, Servers.page(r -> r.getSession().setAttribute("headers", List.of("SESSION=" + token))));

            assertThat(Servers.storedText(token)).contains("SESSION=").doesNotContain(token);
            Servers.serve(context, token,
                    Servers.page(r -> assertThat(r.getSession().getAttribute("headers")).isEqualTo(List.of("SESSION=" + token))));
        });
    }

    @Test
    void aCookieThatIsNoTokenMasksNothing() {
        Servers.application().run(context -> {
            String role = "ROLE_NEEDS_SECOND_FACTOR";
            String token = Servers.tokenAfter(context, role, request -> request.getSession().setAttribute("roles", List.of(role)));

            assertThat(Servers.storedText(token)).contains(role);
        });
    }
}
