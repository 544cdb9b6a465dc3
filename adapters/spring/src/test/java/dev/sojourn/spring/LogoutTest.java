package dev.sojourn.spring;


import jakarta.servlet.FilterChain;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.mock.web.MockHttpServletResponse;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.annotation.web.configuration.EnableWebSecurity;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.web.FilterChainProxy;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.context.HttpSessionSecurityContextRepository;
import org.springframework.security.web.csrf.CsrfFilter;
import org.springframework.security.web.csrf.CsrfToken;
import org.springframework.security.web.csrf.DefaultCsrfToken;
import org.springframework.security.web.csrf.HttpSessionCsrfTokenRepository;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

/** Spring Security's logout, in an application that does not have it invalidate the session. */
class LogoutTest {

    @EnableWebSecurity
    static class KeepsTheSession {

        @Bean
        SecurityFilterChain security(HttpSecurity http) throws Exception {
            return http.csrf(csrf -> csrf.disable()).logout(logout -> logout.invalidateHttpSession(false)
                    .logoutRequestMatcher(request -> request.getAttribute("toLogoutFilter") != null)).build();
        }
    }

    private enum Way { FILTER, CONTROLLER, AFTER_THE_RESPONSE }

    private record Renewal(Way way, String old, String renewed) {
    }

    private final WebApplicationContextRunner application = Servers.application().withUserConfiguration(KeepsTheSession.class);

    private static MockHttpServletResponse logOut(ApplicationContext context, String cookie, Way way) throws Exception {
        FilterChain controller = (request, response) -> {
            if (way == Way.AFTER_THE_RESPONSE) {
                response.flushBuffer();
            }
            ((HttpServletRequest) request).logout();
        };
        return Servers.serve(context, cookie, (request, response) -> {
            request.setAttribute("toLogoutFilter", way == Way.FILTER ? true : null);
            context.getBean(FilterChainProxy.class).doFilter(request, response, controller);
        });
    }

    private static List<Renewal> renewals(ApplicationContext context) throws Exception {
        List<Renewal> renewals = new ArrayList<>();
        for (Way way : Way.values()) {
            String old = Servers.logIn(context, Servers.newUser());
            renewals.add(new Renewal(way, old, Servers.tokenAfter(context, old, HttpServletRequest::changeSessionId)));
        }
        return renewals;
    }

    private static void assertFollowed(ApplicationContext context, List<Renewal> renewals) throws Exception {
        for (Renewal renewal : renewals) {
            MockHttpServletResponse response = logOut(context, renewal.old(), renewal.way());

            assertThat(Servers.peek(renewal.renewed())).as("%s", renewal.way()).isNull();
            if (renewal.way() != Way.AFTER_THE_RESPONSE) {
                assertThat(response.getCookies()).singleElement().hasFieldOrPropertyWithValue("value", "");
            }
        }
    }

    private static boolean isLate(String token) {
        Map<String, Object> read = Map.of("items", List.of(Map.of("cookies", List.of(token))));
        return "late".equals(Servers.API.send("POST", "/v1/browser/read", read).result(0, 1).success().get("state"));
    }

    @Test
    void aLogoutFollowsAChangeOfIdAtOnceAndAfterTenSeconds() {
        application.run(context -> {
            List<Renewal> earlier = renewals(context);
            assertFollowed(context, renewals(context));

            await().atMost(Servers.PATIENCE).pollInterval(Duration.ofMillis(500))
                    .until(() -> earlier.stream().map(Renewal::old).noneMatch(LogoutTest::isLate));
            assertFollowed(context, earlier);
        });
    }

    @Test
    void aUsersAttributesStayAndSoDoesAVisitorsSession() {
        application.run(context -> {
            String token = Servers.logIn(context, Servers.newUser());
            Servers.serve(context, token, Servers.page(request -> request.getSession().setAttribute("theme", "dark")));

            String visitor = logOut(context, token, Way.FILTER).getCookie("SESSION").getValue();

            assertThat(Servers.peek(token)).isNull();
            assertThat(logOut(context, visitor, Way.FILTER).getCookies()).isEmpty();
            assertThat(Servers.peek(visitor).userId()).isNull();
            assertThat(Servers.peek(visitor).attributes()).containsEntry("spring:theme", "dark");
        });
    }

    @Test
    void withCsrfProtectionALateLogoutIsRefused() {
        application.run(context -> {
            HttpSessionCsrfTokenRepository tokens = new HttpSessionCsrfTokenRepository();
            CsrfToken csrf = new DefaultCsrfToken("X-CSRF-TOKEN", "_csrf", "secret");
            CsrfFilter filter = new CsrfFilter(tokens);
            filter.setRequireCsrfProtectionMatcher(request -> true);
            filter.setRequestHandler((request, response, token) -> { });
            String old = Servers.logIn(context, Servers.newUser());
            Servers.serve(context, old, Servers.page(request -> tokens.saveToken(csrf, request, null)));
            String renewed = Servers.tokenAfter(context, old, HttpServletRequest::changeSessionId);
            FilterChain guarded = (request, response) -> filter.doFilter(new HttpServletRequestWrapper((HttpServletRequest) request) {
                @Override
                public String getParameter(String name) {
                    return csrf.getToken();
                }
            }, response, Servers.page(passed -> passed.getSession().invalidate()));

            assertThat(Servers.serve(context, old, guarded).getStatus()).isEqualTo(403);
            assertThat(Servers.peek(renewed)).isNotNull();
            assertThat(Servers.serve(context, renewed, guarded).getStatus()).isEqualTo(200);
            assertThat(Servers.peek(renewed)).isNull();
        });
    }

    @Test
    void savingALateRequestsEmptyContextIsNoLogout() {
        application.run(context -> {
            Renewal renewal = renewals(context).get(0);
            Servers.serve(context, renewal.old(), (request, response) -> new HttpSessionSecurityContextRepository()
                    .saveContext(SecurityContextHolder.createEmptyContext(), (HttpServletRequest) request, (HttpServletResponse) response));

            assertThat(Servers.peek(renewal.renewed()).userId()).isNotNull();
        });
    }
}
