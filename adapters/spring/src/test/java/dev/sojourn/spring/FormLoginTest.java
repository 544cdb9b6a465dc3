package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.InstanceOfAssertFactories.LIST;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpSession;
import java.io.IOException;
import java.io.Writer;
import java.security.Principal;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Test;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.context.annotation.Bean;
import org.springframework.security.authentication.InsufficientAuthenticationException;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.csrf.CsrfToken;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Spring Security's form login as it comes, in Tomcat. */
@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT, properties = "server.address=127.0.0.1")
class FormLoginTest {

    @SpringBootConfiguration
    @EnableAutoConfiguration
    @RestController
    static class Shop {

        @Bean
        SecurityFilterChain security(HttpSecurity http) throws Exception {
            return http.authorizeHttpRequests(requests -> requests.requestMatchers("/public/*").permitAll().anyRequest().authenticated())
                    .formLogin(Customizer.withDefaults())
                    .sessionManagement(sessions -> sessions.maximumSessions(1))
                    .build();
        }

        @Bean
        UserDetailsService users() {
            return name -> User.withUsername(name).password("{noop}secret").roles("USER").build();
        }

        @GetMapping("/orders")
        String orders(Principal user, HttpSession session) {
            return user.getName() + " " + session.getId();
        }

        @GetMapping("/verify-first")
        void verifyFirst() {
            throw new InsufficientAuthenticationException("A second factor is needed.");
        }

        @GetMapping("/public/long")
        void longPage(HttpSession session, CsrfToken csrf, Writer page) throws IOException {
            page.write("x".repeat(40_000));
            page.write("<input name=\"_csrf\" value=\"" + csrf.getToken() + "\">");
        }

        @GetMapping("/public/id")
        String id(HttpSession session) {
            return session.getId();
        }

        @GetMapping("/public/start-again")
        String startAgain(HttpServletRequest request) {
            request.getSession().invalidate();
            return request.getSession().getId();
        }

        @GetMapping("/later")
        Callable<String> later(HttpSession session) {
            return () -> {
                session.setAttribute("later", true);
                return "done";
            };
        }
    }

    private final String user = Servers.newUser();

    @LocalServerPort
    private int port;

    @DynamicPropertySource
    static void settings(DynamicPropertyRegistry settings) {
        settings.add("sojourn.url", () -> Servers.URL);
        settings.add("sojourn.api-key", () -> "dev");
    }

    private String loginForm(Browser browser) throws Exception {
        return "password=secret&username=" + user + "&" + browser.csrf("/login");
    }

    /** Returns where the login leads. */
    private String logIn(Browser browser) throws Exception {
        return Browser.locationOf(browser.post("/login", loginForm(browser)));
    }

    @Test
    void aLoginChecksCsrfAndReturnsToTheSavedRequest() throws Exception {
        Browser browser = new Browser(port);
        assertThat(browser.get("/orders?page=2").statusCode()).isEqualTo(302);
        String visitor = browser.token();
        browser.post("/login", "password=secret&username=" + user);
        assertThat(Servers.peek(browser.token()).userId()).isNull();

        browser.get("/orders?page=2"); // on Boot 4 the refusal's error page has become the saved request
        assertThat(logIn(browser)).contains("/orders?page=2");

        assertThat(Servers.peek(visitor)).isNull();
        assertThat(browser.get("/orders").body()).isEqualTo(user + " " + Servers.peek(browser.token()).id());
        assertThat(Servers.peek(browser.token()).attributes().keySet()).noneMatch(name -> name.endsWith("CSRF_TOKEN"));
    }

    @Test
    void aSecondClickLogsInAfterTheFirstsAnswerWasLost() throws Exception {
        Browser browser = new Browser(port);
        browser.get("/orders?page=2");
        String form = loginForm(browser);
        String visitor = browser.token();
        browser.post("/login", form);
        browser.cookies.put("SESSION", visitor);

        assertThat(browser.post("/login", form).headers().firstValue("Location").get()).contains("/orders?page=2");

        assertThat(browser.get("/orders").body()).startsWith(user);
        Object sessions = Servers.API.send("GET", "/v1/users/" + user + "/sessions", null).success().get("sessions");
        assertThat(sessions).asInstanceOf(LIST).hasSize(1);
    }

    @Test
    void aFreshFormLogsInAfterALoginsAnswerWasLost() throws Exception {
        Browser browser = new Browser(port);
        String form = loginForm(browser);
        String visitor = browser.token();
        browser.post("/login", form);
        browser.cookies.put("SESSION", visitor);

        logIn(browser);

        assertThat(browser.get("/orders").body()).startsWith(user);
    }

    @Test
    void aRequestThatIsSavedForASecondFactorHoldsNoToken() throws Exception {
        Browser browser = new Browser(port);
        logIn(browser);

        assertThat(browser.get("/verify-first").statusCode()).isEqualTo(302);

        assertThat(Servers.storedText(browser.token())).contains("/verify-first").doesNotContain(browser.token(), "SESSION=");
    }

    @Test
    void aLockLeadsBackToTheLoginPage() throws Exception {
        Servers.API.send("PUT", "/v1/users/" + user + "/lock", null).success();
        Browser browser = new Browser(port);

        assertThat(logIn(browser)).endsWith("/login?error");

        assertThat(Servers.peek(browser.token()).attributes()).containsKey("spring:SPRING_SECURITY_LAST_EXCEPTION");
        assertThat(browser.get("/orders").statusCode()).isEqualTo(302);
    }

    @Test
    void anAsynchronousPageSavesAndAnErrorPageKeepsItsStatus() throws Exception {
        Browser browser = new Browser(port);
        logIn(browser);

        assertThat(browser.get("/later").body()).isEqualTo("done");
        assertThat(Servers.peek(browser.token()).attributes()).containsEntry("spring:later", true);
        assertThat(browser.get("/missing").statusCode()).isEqualTo(404);
    }

    @Test
    void aFormMayComeAfterTheResponseHasBegun() throws Exception {
        Browser browser = new Browser(port);
        browser.post("/login", "password=secret&username=" + user + "&" + browser.csrf("/public/long"));

        assertThat(browser.get("/orders").body()).startsWith(user);
    }

    @Test
    void aGuestKeepsTheIdOfTheFirstRequest() throws Exception {
        Browser browser = new Browser(port);
        String id = browser.get("/public/id").body();
        assertThat(browser.get("/public/id").body()).isEqualTo(id).isEqualTo(Servers.peek(browser.token()).id());

        String next = browser.get("/public/start-again").body();
        assertThat(browser.get("/public/id").body()).isEqualTo(next).isNotEqualTo(id);
    }

    /** Leaves less room than a CSRF token needs. */
    private static void fill(Browser browser) {
        String path = "/v1/sessions/" + Servers.peek(browser.token()).id();
        Servers.API.send("PATCH", path, Map.of("attributes", Map.of("spring:theme", "dark"))).success();
        int room = 64 * 1024 - ApiClient.toJson(Servers.peek(browser.token()).attributes()).length;
        Servers.API.send("PATCH", path, Map.of("attributes", Map.of("spring:upload", "x".repeat(room - 50)))).success();
    }

    @Test
    void aFullSessionGivesWayToALoginAndALogout() throws Exception {
        for (String firstPage : List.of("/public/id", "/login")) {
            Browser browser = new Browser(port);
            browser.get(firstPage);
            fill(browser);
            assertThat(browser.get("/orders").statusCode()).isEqualTo(302);
            assertThat(Servers.peek(browser.token()).attributes()).as("a saved request displaces nothing").containsKey("spring:upload");

            logIn(browser);
            assertThat(browser.get("/orders").body()).startsWith(user);
            assertThat(Servers.peek(browser.token()).attributes()).containsKey("spring:theme").doesNotContainKey("spring:upload");

            fill(browser);
            String token = browser.token();
            browser.post("/logout", browser.csrf("/logout"));
            assertThat(Servers.peek(token)).isNull();
        }
    }
}
