package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import jakarta.servlet.http.Cookie;
import java.time.Duration;
import java.time.Instant;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.mock.web.MockHttpServletRequest;
import org.springframework.mock.web.MockHttpServletResponse;
import org.springframework.session.FlushMode;
import org.springframework.session.SaveMode;
import org.springframework.session.data.redis.config.annotation.web.http.EnableRedisHttpSession;
import org.springframework.session.web.http.SessionRepositoryFilter;

/** A session lasts as long as the application says. */
class LifetimeTest {

    private final String user = Servers.newUser();

    static Duration timeLeft(String token) {
        StoredSession session = Servers.peek(token);
        return Duration.between(session.time("lastSeenAt"), session.time("expiresAt"));
    }

    @ParameterizedTest
    @CsvSource({"spring.session.timeout=14d, 1209600, 13", "server.servlet.session.timeout=-1, -1, 399"})
    void theApplicationsTimeoutCounts(String setting, int shownSeconds, int moreThanDays) {
        Servers.application().withPropertyValues(setting).run(context -> {
            String token = Servers.logIn(context, user);

            assertThat(timeLeft(token)).isGreaterThan(Duration.ofDays(moreThanDays));
            Servers.serve(context, token, Servers.page(r -> assertThat(r.getSession().getMaxInactiveInterval()).isEqualTo(shownSeconds)));
        });
    }

    @EnableRedisHttpSession(maxInactiveIntervalInSeconds = 86_400, saveMode = SaveMode.ON_GET_ATTRIBUTE, flushMode = FlushMode.IMMEDIATE)
    static class DeclaredStore {
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void theTimeoutAndTheSaveModeOfADeclaredStoreCount(CapturedOutput log) {
        Servers.application().withUserConfiguration(DeclaredStore.class).withPropertyValues("spring.session.timeout=8h")
                .withBean(LettuceConnectionFactory.class, () -> new LettuceConnectionFactory("127.0.0.1", Servers.REDIS_PORT))
                .run(context -> {
                    assertThat(timeLeft(Servers.logIn(context, user))).hasDays(1);
                    SettingsTest.assertSavesAChangeInPlace(context);
                });
        assertThat(log).contains("Boot's session timeout has no effect", "flush-mode=immediate has no effect");
    }

    @Test
    void aMistypedPolicyIsAnErrorThatNamesIt() {
        Servers.application().withPropertyValues("sojourn.policy=stafff").run(context -> {
            MockHttpServletResponse response = Servers.serve(context, null, Servers.page(r -> r.getSession().setAttribute("cart", 1)));

            assertThat(response.getStatus()).isEqualTo(500);
            assertThat(response.getContentAsString()).contains("'stafff'", "sojourn.policy");
        });
    }

    private static void write(ApplicationContext context, String token, String path) throws Exception {
        MockHttpServletRequest request = new MockHttpServletRequest("GET", "/shop" + path);
        request.setContextPath("/shop");
        request.setCookies(new Cookie("SESSION", token));
        context.getBean(SessionRepositoryFilter.class).doFilter(request, new MockHttpServletResponse(),
                Servers.page(r -> r.getSession().setAttribute("last", path + System.nanoTime())));
    }

    @Test
    void aPassiveRequestSavesAndKeepsNobodyLoggedIn() {
        Servers.application().withPropertyValues("sojourn.passive-paths=/ping,/poll/**", "spring.session.timeout=100s").run(context -> {
            String polling = Servers.logIn(context, user);
            String active = Servers.logIn(context, user);
            Instant pollingEnd = Servers.peek(polling).time("expiresAt");
            Instant activeEnd = Servers.peek(active).time("expiresAt");

            await().atMost(Servers.PATIENCE).until(() -> {
                write(context, active, "/polling");
                return Servers.peek(active).time("expiresAt").isAfter(activeEnd);
            });
            write(context, polling, "/poll/news");

            assertThat(Servers.peek(polling).attributes()).containsKey("spring:last");
            assertThat(Servers.peek(polling).time("expiresAt")).isEqualTo(pollingEnd);
        });
    }
}
