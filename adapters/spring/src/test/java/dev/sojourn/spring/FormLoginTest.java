package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.InstanceOfAssertFactories.LIST;

import jakarta.servlet.http.HttpSession;
import java.net.HttpCookie;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.security.Principal;
import java.util.concurrent.Callable;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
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
            return http.authorizeHttpRequests(requests -> requests.anyRequest().authenticated())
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

    private final class Browser {

        private final HttpClient client = HttpClient.newHttpClient();
        private String token = "";

        HttpResponse<String> open(String path, String form) throws Exception {
            HttpRequest.Builder request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
                    .header("Cookie", "SESSION=" + token).header("Accept", "text/html");
            if (form != null) {
                request.header("Content-Type", "application/x-www-form-urlencoded").POST(HttpRequest.BodyPublishers.ofString(form));
            }
            HttpResponse<String> response = client.send(request.build(), HttpResponse.BodyHandlers.ofString());
            response.headers().allValues("Set-Cookie").forEach(cookie -> token = HttpCookie.parse(cookie).get(0).getValue());
            return response;
        }

        /** Returns where the login leads. */
        String logIn() throws Exception {
            return open("/login", loginForm()).headers().firstValue("Location").get();
        }

        String loginForm() throws Exception {
            Matcher csrf = Pattern.compile("name=\"_csrf\"[^>]* value=\"([^\"]+)\"").matcher(open("/login", null).body());
            assertThat(csrf.find()).isTrue();
            return "password=secret&username=" + user + "&_csrf=" + csrf.group(1);
        }
    }

    @Test
    void aLoginChecksCsrfAndReturnsToTheSavedRequest() throws Exception {
        Browser browser = new Browser();
        assertThat(browser.open("/orders?page=2", null).statusCode()).isEqualTo(302);
        String visitor = browser.token;
        browser.open("/login", "password=secret&username=" + user);
        assertThat(Servers.peek(browser.token).userId()).isNull();

        assertThat(browser.logIn()).contains("/orders?page=2");

        assertThat(Servers.peek(visitor)).isNull();
        assertThat(browser.open("/orders", null).body()).isEqualTo(user + " " + Servers.peek(browser.token).id());
        assertThat(Servers.peek(browser.token).attributes().keySet()).noneMatch(name -> name.endsWith("CSRF_TOKEN"));
    }

    @Test
    void aSecondClickLogsInAfterTheFirstsAnswerWasLost() throws Exception {
        Browser browser = new Browser();
        browser.open("/orders?page=2", null);
        String form = browser.loginForm();
        String visitor = browser.token;
        browser.open("/login", form);
        browser.token = visitor;

        assertThat(browser.open("/login", form).headers().firstValue("Location").get()).contains("/orders?page=2");

        assertThat(browser.open("/orders", null).body()).startsWith(user);
        Object sessions = Servers.API.send("GET", "/v1/users/" + user + "/sessions", null).success().get("sessions");
        assertThat(sessions).asInstanceOf(LIST).hasSize(1);
    }

    @Test
    void aFreshFormLogsInAfterALoginsAnswerWasLost() throws Exception {
        Browser browser = new Browser();
        String form = browser.loginForm();
        String visitor = browser.token;
        browser.open("/login", form);
        browser.token = visitor;

        browser.logIn();

        assertThat(browser.open("/orders", null).body()).startsWith(user);
    }

    @Test
    void aRequestThatIsSavedForASecondFactorHoldsNoToken() throws Exception {
        Browser browser = new Browser();
        browser.logIn();

        assertThat(browser.open("/verify-first", null).statusCode()).isEqualTo(302);

        assertThat(Servers.storedText(browser.token)).contains("/verify-first").doesNotContain(browser.token, "SESSION=");
    }

    @Test
    void maximumSessionsExpiresTheOlderOne() throws Exception {
        Browser older = new Browser();
        Browser newer = new Browser();
        older.logIn();
        String token = older.token;
        newer.logIn();

        assertThat(older.open("/orders", null).body()).contains("has been expired");
        assertThat(Servers.peek(token)).isNull();
        assertThat(newer.open("/orders", null).body()).startsWith(user);
    }

    @Test
    void aLockLeadsBackToTheLoginPage() throws Exception {
        Servers.API.send("PUT", "/v1/users/" + user + "/lock", null).success();
        Browser browser = new Browser();

        assertThat(browser.logIn()).endsWith("/login?error");

        assertThat(Servers.peek(browser.token).attributes()).containsKey("spring:SPRING_SECURITY_LAST_EXCEPTION");
        assertThat(browser.open("/orders", null).statusCode()).isEqualTo(302);
    }

    @Test
    void anAsynchronousPageSavesAndAnErrorPageKeepsItsStatus() throws Exception {
        Browser browser = new Browser();
        browser.logIn();

        assertThat(browser.open("/later", null).body()).isEqualTo("done");
        assertThat(Servers.peek(browser.token).attributes()).containsEntry("spring:later", true);
        assertThat(browser.open("/missing", null).statusCode()).isEqualTo(404);
    }
}
