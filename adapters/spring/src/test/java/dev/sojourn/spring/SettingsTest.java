package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.mock.web.MockHttpServletRequest;
import org.springframework.mock.web.MockHttpServletResponse;
import org.springframework.session.FindByIndexNameSessionRepository;
import org.springframework.session.web.http.HeaderHttpSessionIdResolver;
import org.springframework.session.web.http.HttpSessionIdResolver;
import org.springframework.session.web.http.SessionRepositoryFilter;

class SettingsTest {

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            sojourn.url=                              | sojourn.url
            sojourn.url=localhost:8080                | sojourn.url
            sojourn.url=http://ann:hunter2@127.0.0.1  | sojourn.url
            sojourn.url=http://127.0.0.1:hunter2      | sojourn.url
            sojourn.api-key=                          | sojourn.api-key
            sojourn.api-key=hunter2 x                 | sojourn.api-key
            sojourn.api-key=${NOT_SET}                | sojourn.api-key
            sojourn.api-key-file=key                  | only one
            sojourn.timeout=0                         | sojourn.timeout
            sojourn.namespace=a:b                     | sojourn.namespace
            sojourn.passive-paths=poll                | sojourn.passive-paths
            sojourn.policy=a b                        | sojourn.policy
            sojourn.events.subscription=a/b           | sojourn.events.subscription
            sojourn.move-over=import                  | Redis
            """)
    void aBadSettingStopsTheStartWithOneSentence(String setting, String named) {
        Servers.application().withPropertyValues(setting).run(context -> assertThat(context).getFailure().rootCause()
                .isInstanceOf(SettingException.class).hasMessageContaining(named).hasMessageNotContaining("hunter2"));
    }

    @ParameterizedTest
    @ExtendWith(OutputCaptureExtension.class)
    @CsvSource(delimiter = '|', textBlock = """
            sojourn.passive-path=/poll                   | sojourn.passive-path has no effect
            sojourn.move-over-rate=5                     | sojourn.move-over-rate has no effect
            spring.session.redis.flush-mode=immediate    | flush-mode=immediate has no effect
            """)
    void aSettingWithoutEffectSaysSoOnce(String setting, String warning, CapturedOutput log) {
        Servers.application().withPropertyValues(setting, "sojourn.passive-paths[0]=/poll")
                .run(context -> Servers.logIn(context, Servers.newUser()));
        assertThat(log.getAll().lines().filter(line -> line.contains("no effect"))).singleElement().asString().contains(warning);
    }

    @Test
    void aKeyFileAndAnAddressWorkAsPeopleSaveThem(@TempDir Path directory) throws IOException {
        Path file = Files.writeString(directory.resolve("key"), "\uFEFFdev\r\n");
        Servers.application().withPropertyValues("sojourn.api-key=", "sojourn.api-key-file=" + file, "sojourn.url=" + Servers.URL + "/")
                .run(context -> assertThat(Health.of(context).status()).isEqualTo("UP"));
    }

    @Test
    void healthIsDownWithAWrongKeyOrNoApi() {
        for (String setting : List.of("sojourn.api-key=wrong", "sojourn.url=http://127.0.0.1:" + Servers.freePort())) {
            Servers.application().withPropertyValues(setting)
                    .run(context -> assertThat(Health.of(context).status()).isEqualTo("DOWN"));
        }
    }

    /** Needs the repository and declares the resolver, as a security configuration may. */
    static class HeaderIds {

        HeaderIds(FindByIndexNameSessionRepository<?> repository) {
        }

        @Bean
        HttpSessionIdResolver resolver() {
            return HeaderHttpSessionIdResolver.xAuthToken();
        }
    }

    @Test
    void theTokenMayTravelInAHeader() {
        Servers.application().withUserConfiguration(HeaderIds.class).run(context -> {
            MockHttpServletResponse first = Servers.serve(context, null, Servers.page(r -> r.getSession().setAttribute("cart", 1)));
            assertThat(first.getCookies()).isEmpty();

            MockHttpServletRequest second = new MockHttpServletRequest();
            second.addHeader("X-Auth-Token", first.getHeader("X-Auth-Token"));
            context.getBean(SessionRepositoryFilter.class).doFilter(second, new MockHttpServletResponse(),
                    Servers.page(r -> r.getSession().setAttribute("more", r.getSession().getAttribute("cart"))));
            assertThat(Servers.peek(first.getHeader("X-Auth-Token")).attributes()).containsEntry("spring:more", 1);
        });
    }

    @Test
    void anObjectChangedInPlaceIsSavedInTheRedisStoresSaveMode() {
        Servers.application().withPropertyValues("spring.session.redis.save-mode=on-get-attribute")
                .run(SettingsTest::assertSavesAChangeInPlace);
    }

    static void assertSavesAChangeInPlace(ApplicationContext context) throws Exception {
        String token = Servers.logIn(context, Servers.newUser());
        Servers.serve(context, token, Servers.page(r -> r.getSession().setAttribute("cart", new StringBuilder("a"))));
        Servers.serve(context, token, Servers.page(r -> ((StringBuilder) r.getSession().getAttribute("cart")).append("b")));
        Servers.serve(context, token, Servers.page(r -> assertThat(r.getSession().getAttribute("cart")).hasToString("ab")));
    }

    @Test
    void aMapperTranslatesNamesBothWays() {
        UserMapper mapper = new UserMapper() {
            @Override
            public String toUserId(String name) {
                return "shop/" + name;
            }

            @Override
            public String toPrincipalName(String userId) {
                return userId.substring("shop/".length());
            }
        };
        AuthenticationLoader loader = name -> Servers.contextOf(name).getAuthentication();
        Servers.application().withPropertyValues("sojourn.shared-login=true").withBean(AuthenticationLoader.class, () -> loader)
                .withBean(UserMapper.class, () -> mapper).run(context -> {
            String name = Servers.newUser();
            String own = Servers.serve(context, null, Servers.page(
                    r -> r.getSession().setAttribute(SessionSettings.CONTEXT, Servers.contextOf(name)))).getCookie("SESSION").getValue();
            assertThat(Servers.peek(own).userId()).isEqualTo("shop/" + name);

            Servers.serve(context, Servers.logInElsewhere("shop/" + name), Servers.page(r -> assertThat(
                    r.getSession().getAttribute(SessionSettings.CONTEXT)).isEqualTo(Servers.contextOf(name))));
            assertThat(context.getBean(SojournSessionRepository.class).findByPrincipalName(name).values()).hasSize(2)
                    .allMatch(session -> name.equals(session.getAttribute(SessionSettings.PRINCIPAL)));
        });
    }
}
