package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;
import static org.assertj.core.api.Assertions.assertThatRuntimeException;
import static org.awaitility.Awaitility.await;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.data.redis.RedisAutoConfiguration;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.data.redis.serializer.GenericJackson2JsonRedisSerializer;
import org.springframework.security.web.authentication.WebAuthenticationDetails;
import org.springframework.security.web.savedrequest.HttpSessionRequestCache;
import org.springframework.session.Session;
import org.springframework.session.SessionIdGenerator;
import org.springframework.session.config.SessionRepositoryCustomizer;
import org.springframework.session.data.redis.RedisSessionMapper;
import org.springframework.session.data.redis.RedisSessionRepository;
import org.springframework.session.data.redis.config.annotation.web.http.EnableRedisIndexedHttpSession;
import org.springframework.session.events.SessionDeletedEvent;
import org.springframework.session.web.http.CookieSerializer;
import org.springframework.session.web.http.DefaultCookieSerializer;

/** The kinds of application that can move over. The move under traffic is in e2e/adapters. */
class MovingTest {

    /** Not Serializable: only the application's JSON serializer can store it. */
    public record Cart(String item) {
    }

    @EnableRedisIndexedHttpSession(redisNamespace = "annotated")
    static class Annotated {
    }

    private final String user = Servers.newUser();
    /** Runs when an importer has read an entry and asks for its user, just before the import. */
    private final AtomicReference<Callable<?>> duringImport = new AtomicReference<>();
    private final WebApplicationContextRunner application = Servers.application()
            .withConfiguration(AutoConfigurations.of(RedisAutoConfiguration.class))
            .withPropertyValues("spring.data.redis.host=127.0.0.1", "spring.data.redis.port=" + Servers.REDIS_PORT,
                    "spring.session.redis.namespace=shop[" + user + "]");

    /** Stores a session with Spring Session itself, and returns its cookie. */
    private String oldCookie(WebApplicationContextRunner stock, Object cart) {
        AtomicReference<String> cookie = new AtomicReference<>();
        stock.withPropertyValues("sojourn.enabled=false").run(context -> cookie.set(Servers.serve(context, null, Servers.page(request -> {
            request.getSession().setAttribute("cart", cart);
            request.getSession().setAttribute(SessionSettings.PRINCIPAL, user);
            request.getSession().setMaxInactiveInterval(600);
        })).getCookie("SESSION").getValue()));
        return cookie.get();
    }

    private void assertMoves(WebApplicationContextRunner stock, Object cart) {
        String cookie = oldCookie(stock, cart);
        stock.withPropertyValues("sojourn.move-over=import").run(context -> {
            await().atMost(Servers.PATIENCE).until(() -> ((MovingStore) context.getBean(SojournSessionRepository.class).store).finished);
            assertThat(Servers.peek(cookie).userId()).isEqualTo(user);
            assertThat(Servers.peek(cookie).idleSeconds()).isEqualTo(600);
            assertThat(context.getBean(OldStore.class).ids()).isEmpty();
        });
        stock.run(context -> assertThat(Servers.serve(context, cookie,
                Servers.page(request -> assertThat(request.getSession().getAttribute("cart")).isEqualTo(cart))).getCookies()).isEmpty());
    }

    @Test
    void thePlainRepositoryMovesWithTheApplicationsSerializer() {
        assertMoves(application.withBean("springSessionDefaultRedisSerializer", GenericJackson2JsonRedisSerializer.class,
                GenericJackson2JsonRedisSerializer::new), new Cart("tea"));
    }

    @Test
    void anAnnotatedApplicationMoves() {
        assertMoves(application.withUserConfiguration(Annotated.class), "tea");
    }

    @Test
    void cookiesWithoutBase64Move() {
        DefaultCookieSerializer cookies = new DefaultCookieSerializer();
        cookies.setUseBase64Encoding(false);
        assertMoves(application.withBean(CookieSerializer.class, () -> cookies), "tea");
    }

    @Test
    void aMovedSessionHoldsNeitherItsCookieNorItsOldIdAndItsEventsNoValue() {
        String cookie = oldCookie(application, "darjeeling");
        String id = new String(Base64.getDecoder().decode(cookie), StandardCharsets.UTF_8);
        application.withPropertyValues("sojourn.enabled=false").run(stock -> Servers.serve(stock, cookie, (request, response) -> {
            HttpServletRequest page = (HttpServletRequest) request;
            new HttpSessionRequestCache().saveRequest(page, (HttpServletResponse) response);
            page.getSession().setAttribute("cartKey", id);
            page.getSession().setAttribute("details", new WebAuthenticationDetails(page));
        }));
        application.withPropertyValues("sojourn.move-over=import").run(context -> {
            Consumer<HttpServletRequest> showsTheOldValues = request -> {
                assertThat(request.getSession().getAttribute("cartKey")).isEqualTo(id);
                assertThat(request.getSession().getAttribute("details")).hasFieldOrPropertyWithValue("sessionId", id);
                assertThat(new HttpSessionRequestCache().getRequest(request, null).getRedirectUrl()).isEqualTo("http://localhost?continue");
            };
            Servers.serve(context, cookie, Servers.page(showsTheOldValues));
            assertThat(Servers.storedText(cookie)).contains("DefaultSavedRequest").doesNotContain(cookie, id);

            String renewed = Servers.tokenAfter(context, cookie, HttpServletRequest::changeSessionId);
            Servers.serve(context, renewed, Servers.page(showsTheOldValues.andThen(request -> request.getSession().invalidate())));
            assertThat(Servers.historyOf(user)).contains("session.revoked", "spring:cart").doesNotContain("darjeeling");
        });
    }

    @Test
    void anEndListenerGetsTheFinalStateOfASessionThatMovedInTheBackground() {
        String cookie = oldCookie(application, "tea");
        EventsTest.Listener listener = new EventsTest.Listener();
        application.withPropertyValues("sojourn.move-over=import", "spring.application.name=" + user)
                .withBean(EventsTest.Listener.class, () -> listener).run(context -> {
                    await().atMost(Servers.PATIENCE).until(() -> context.getBean(OldStore.class).ids().findAny().isEmpty());
                    List<String> ids = List.of(Servers.peek(cookie).id());
                    context.getBean(SojournDevices.class).logOutUser(user);

                    await().atMost(Servers.PATIENCE).until(() -> !listener.about(ids).isEmpty());
                    assertThat(listener.about(ids)).hasExactlyElementsOfTypes(SessionDeletedEvent.class);
                    assertThat(listener.about(ids).get(0).<Session>getSession().<String>getAttribute("cart")).isEqualTo("tea");
                });
    }

    @Test
    void onStandbyALoginAndAChangeOfIdStayInSpringSession() {
        application.withPropertyValues("sojourn.move-over=standby").run(context -> {
            String visitor = Servers.tokenAfter(context, null, request -> request.getSession().setAttribute("cart", "tea"));
            String login = Servers.tokenAfter(context, visitor,
                    request -> request.getSession().setAttribute(SessionSettings.CONTEXT, Servers.contextOf(user)));
            String renewed = Servers.tokenAfter(context, login, HttpServletRequest::changeSessionId);

            assertThat(Servers.peek(renewed)).isNull();
            application.withPropertyValues("sojourn.enabled=false").run(stock -> {
                for (String replaced : List.of(visitor, login)) {
                    Servers.serve(stock, replaced, Servers.page(request -> assertThat(request.getSession(false)).isNull()));
                }
                Servers.serve(stock, renewed, Servers.page(request -> {
                    assertThat(request.getSession().getAttribute("cart")).isEqualTo("tea");
                    assertThat(request.getSession().getAttribute(SessionSettings.CONTEXT)).isEqualTo(Servers.contextOf(user));
                }));
            });
            assertThat(Servers.tokenAfter(context, renewed, request -> request.getSession().invalidate())).isEmpty();
            assertThat(context.getBean(OldStore.class).ids()).isEmpty();
        });
    }

    @Test
    void onStandbyAListenerHearsALogoutWithItsFinalStateAndSojournMakesNoSession() {
        String cookie = oldCookie(application, "tea");
        EventsTest.Listener listener = new EventsTest.Listener();
        application.withPropertyValues("sojourn.move-over=standby", "spring.application.name=" + user)
                .withBean(EventsTest.Listener.class, () -> listener).run(context -> {
                    String renewed = Servers.tokenAfter(context, cookie, HttpServletRequest::changeSessionId);
                    Servers.serve(context, renewed, Servers.page(request -> request.getSession().invalidate()));

                    List<String> ids = Stream.of(cookie, renewed)
                            .map(each -> new String(Base64.getDecoder().decode(each), StandardCharsets.UTF_8)).toList();
                    assertThat(listener.about(ids)).hasExactlyElementsOfTypes(SessionDeletedEvent.class);
                    assertThat(listener.about(ids).get(0).<Session>getSession().<String>getAttribute("cart")).isEqualTo("tea");
                    assertThat(Servers.historyOf(user)).doesNotContain("session.");
                });
    }

    @Test
    void onStandbyASessionWhoseIdIsTooShortForSojournLogsOut() {
        WebApplicationContextRunner shortIds = application.withBean(SessionIdGenerator.class, () -> () -> "short");
        String cookie = oldCookie(shortIds, "tea");
        shortIds.withPropertyValues("sojourn.move-over=standby").run(context -> {
            assertThat(Servers.tokenAfter(context, cookie, request -> request.getSession().invalidate())).isEmpty();
            assertThat(context.getBean(OldStore.class).ids()).isEmpty();
        });
    }

    @Test
    void aRevocationFindsSessionsInTheRepositoryWithoutAnIndex() {
        String cookie = oldCookie(application, "tea");
        application.withPropertyValues("sojourn.move-over=standby").run(context -> {
            assertThat(context.getBean(SojournSessionRepository.class).findByPrincipalName(user)).hasSize(1);
            context.getBean(SojournDevices.class).logOutUser(user);
            Servers.serve(context, cookie, Servers.page(request -> assertThat(request.getSession(false)).isNull()));
        });
    }

    @Test
    void aSessionThatDoesNotFitStaysWhereItIs() {
        String cookie = oldCookie(application, "x".repeat(70_000));
        application.withPropertyValues("sojourn.move-over=import").run(context -> {
            assertThat(Servers.serve(context, cookie, Servers.page(HttpServletRequest::getSession)).getStatus()).isEqualTo(500);
            context.getBean(BackgroundMove.class).runOnce();
            assertThat(((MovingStore) context.getBean(SojournSessionRepository.class).store).finished).isFalse();
            assertThat(context.getBean(OldStore.class).ids()).hasSize(1);
        });
    }

    @Test
    void aWriteOnStandbyBetweenAnImportersReadAndItsImportCounts() {
        String cookie = oldCookie(application, "tea");
        onStandby(application, (context, store) -> {
            duringImport.set(() -> Servers.serve(context, cookie,
                    Servers.page(request -> request.getSession().setAttribute("cart", "coffee"))));
            store.mover.move(store.transport.oldIdOf(cookie));
            assertThat(Servers.peek(cookie).attributes()).containsEntry("spring:cart", "coffee");
        });
    }

    @Test
    void aLogoutWithoutTheStarterBetweenAnImportersReadAndItsImportCounts() {
        String cookie = oldCookie(application, "tea");
        onStandby(application, (context, store) -> {
            duringImport.set(() -> {
                store.old.logOut(store.transport.oldIdOf(cookie));
                return null;
            });
            store.mover.move(store.transport.oldIdOf(cookie));
            assertThat(Servers.peek(cookie)).isNull();
            assertThat(Servers.historyOf(user)).contains("session.revoked");
        });
    }

    @Test
    void aSlowImporterEndsNoSessionThatHasChangedItsId() {
        String cookie = oldCookie(application, "tea");
        onStandby(application, (context, store) -> {
            String id = store.transport.oldIdOf(cookie);
            AtomicReference<String> renewed = new AtomicReference<>();
            duringImport.set(() -> {
                store.remote.importSession(cookie, user, new SessionStore.Patch(Map.of("spring:" + SessionSettings.PRINCIPAL, user), null));
                renewed.set(Servers.tokenAfter(context, cookie, HttpServletRequest::changeSessionId));
                store.mover.move(id); // a second importer, which hears that the token has ended
                return null;
            });
            store.mover.move(id);
            assertThat(Servers.peek(renewed.get()).userId()).isEqualTo(user);
        });
    }

    @Test
    void aWriteGoesToSojournIfAnImporterMarksItsSessionMeanwhile() {
        String cookie = oldCookie(application, "tea");
        AtomicReference<Callable<?>> duringWrite = new AtomicReference<>();
        onStandby(application.withBean(SessionRepositoryCustomizer.class, () -> (SessionRepositoryCustomizer<RedisSessionRepository>)
                repository -> repository.setRedisSessionMapper((id, values) -> {
                    runOnce(duringWrite);
                    return new RedisSessionMapper().apply(id, values);
                })), (context, store) -> {
                    Servers.serve(context, cookie, Servers.page(request -> {
                        request.getSession().setAttribute("cart", "coffee");
                        duringWrite.set(() -> store.old.markMoving(store.transport.oldIdOf(cookie)));
                    }));
                    assertThat(Servers.peek(cookie).attributes()).containsEntry("spring:cart", "coffee");
                });
    }

    @Test
    void aRefusedImportLeavesItsSessionOnStandbyAndAnotherImportersMarkInPlace() {
        WebApplicationContextRunner unknownPolicy = application.withPropertyValues("sojourn.policy=mistyped");
        Map.of(application, "x".repeat(70_000), unknownPolicy, "tea").forEach((refused, cart) -> {
            String cookie = oldCookie(application, cart);
            onStandby(refused, (context, store) -> {
                String id = store.transport.oldIdOf(cookie);
                assertThatRuntimeException().isThrownBy(() -> store.mover.move(id));
                assertThat(Servers.serve(context, cookie, Servers.page(request ->
                        assertThat(request.getSession().getAttribute("cart")).isEqualTo(cart))).getStatus()).isEqualTo(200);

                store.old.markMoving(id);
                assertThatRuntimeException().isThrownBy(() -> store.mover.move(id));
                assertThat(store.old.isMoving(id)).isTrue();
            });
        });
    }

    private interface StandbyTest {
        void run(ApplicationContext context, MovingStore store) throws Exception;
    }

    /** Standby has no background import, so a test can move a session at the moment of its choice. */
    private void onStandby(WebApplicationContextRunner runner, StandbyTest test) {
        runner.withPropertyValues("sojourn.move-over=standby").withBean(UserMapper.class, () -> new UserMapper() {
            @Override
            public String toUserId(String principalName) {
                runOnce(duringImport);
                return principalName;
            }
        }).run(context -> test.run(context, (MovingStore) context.getBean(SojournSessionRepository.class).store));
    }

    private static void runOnce(AtomicReference<Callable<?>> hook) {
        Callable<?> action = hook.getAndSet(null);
        if (action != null) {
            assertThatNoException().isThrownBy(action::call);
        }
    }
}
