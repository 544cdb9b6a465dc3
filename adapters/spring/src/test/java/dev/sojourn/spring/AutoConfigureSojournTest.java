package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.context.ApplicationContext;
import org.springframework.security.core.session.SessionRegistry;

/** An application whose own settings are of no use in a test. */
@SpringBootTest(classes = AutoConfigureSojournTest.Shop.class,
        properties = {"sojourn.url=none", "sojourn.api-key-file=absent", "sojourn.policy=staff", "sojourn.move-over=import"})
@AutoConfigureSojourn
class AutoConfigureSojournTest {

    @EnableAutoConfiguration
    static class Shop {
    }

    @Test
    void whereSojournIsInstalledItKeepsTheSessions(ApplicationContext context) throws Exception {
        assertThat(logInAndOut(context)).startsWith("sjn_");
    }

    @Nested
    @AutoConfigureSojourn(AutoConfigureSojourn.Store.MEMORY)
    class InMemory {

        @Test
        void sessionsAreInSpringSession(ApplicationContext context) throws Exception {
            assertThat(logInAndOut(context)).doesNotStartWith("sjn_");
        }
    }

    private static String logInAndOut(ApplicationContext context) throws Exception {
        String cookie = Servers.logIn(context, "alice");
        SessionRegistry registry = context.getBean(SessionRegistry.class);
        assertThat(registry.getAllSessions("alice", false)).hasSize(1);
        assertThat(registry.getAllSessions("bob", false)).isEmpty();

        assertThat(Servers.tokenAfter(context, cookie, request -> request.getSession().invalidate())).isEmpty();
        assertThat(registry.getAllSessions("alice", false)).isEmpty();
        return cookie;
    }
}
