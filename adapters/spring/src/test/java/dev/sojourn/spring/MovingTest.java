package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;
import static org.assertj.core.api.Assertions.assertThatRuntimeException;
import static org.awaitility.Awaitility.await;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.management.BadAttributeValueExpException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.serializer.GenericJackson2JsonRedisSerializer;
import org.springframework.data.redis.serializer.JdkSerializationRedisSerializer;
import org.springframework.data.redis.serializer.RedisSerializer;
import org.springframework.security.authentication.RememberMeAuthenticationToken;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextImpl;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.oauth2.client.authentication.OAuth2AuthenticationToken;
import org.springframework.security.oauth2.core.oidc.OidcIdToken;
import org.springframework.security.oauth2.core.oidc.user.DefaultOidcUser;
import org.springframework.security.web.authentication.WebAuthenticationDetails;
import org.springframework.security.web.authentication.switchuser.SwitchUserGrantedAuthority;
import org.springframework.security.web.savedrequest.HttpSessionRequestCache;
import org.springframework.session.MapSession;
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
@ExtendWith(OutputCaptureExtension.class)
class MovingTest {

    /** Not Serializable: only the application's JSON serializer can store it. */
    public record Cart(String item) {
    }

    /** As a value whose class has changed since it was stored. */
    private static final class Unreadable implements Serializable {

        private void readObject(ObjectInputStream in) throws IOException {
            throw new IOException("another version");
        }
    }

    @EnableRedisIndexedHttpSession(redisNamespace = "annotated")
    static class Annotated {
    }

    private final String user = Servers.newUser();
    /** Runs when an importer has read an entry and asks for its user, just before the import. */
    private final AtomicReference<Callable<?>> duringImport = new AtomicReference<>();
    private final WebApplicationContextRunner application = Servers.application()
            .withConfiguration(Servers.autoConfigurations("Redis|DataRedis"))
            .withPropertyValues("spring.data.redis.host=127.0.0.1", "spring.data.redis.port=" + Servers.REDIS_PORT,
                    "spring.session.redis.namespace=shop[" + user + "]", "spring.session.data.redis.namespace=shop[" + user + "]");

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
        assertMoves(stock, stock.withClassLoader(new FilteredClassLoader("org.springframework.session.data.redis")), cart);
    }

    private void assertMoves(WebApplicationContextRunner stock, WebApplicationContextRunner lastStep, Object cart) {
        String cookie = oldCookie(stock, cart);
        stock.withPropertyValues("sojourn.move-over=import").run(context -> {
            await().atMost(Servers.PATIENCE).until(() -> ((MovingStore) context.getBean(SojournSessionRepository.class).store).finished);
            assertThat(Servers.peek(cookie).userId()).isEqualTo(user);
            assertThat(Servers.peek(cookie).idleSeconds()).isEqualTo(600);
            assertThat(context.getBean(OldStore.class).ids()).isEmpty();
        });
        lastStep.run(context -> assertThat(Servers.serve(context, cookie,
                Servers.page(request -> assertThat(request.getSession().getAttribute("cart")).isEqualTo(cart))).getCookies()).isEmpty());
    }

    @Test
    void thePlainRepositoryMovesWithTheApplicationsSerializer() {
        assertMoves(application.withBean("springSessionDefaultRedisSerializer", GenericJackson2JsonRedisSerializer.class,
                GenericJackson2JsonRedisSerializer::new), new Cart("tea"));
    }

    @Test
    void anAnnotatedApplicationMoves() {
        assertMoves(application.withUserConfiguration(Annotated.class), application, "tea");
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
    void aRevocationFindsAPrincipalWithoutANameInTheIndexedRepository() {
        NamelessPrincipalTest.Account account = new NamelessPrincipalTest.Account(user, "secret");
        application.withPropertyValues("spring.session.redis.repository-type=indexed", "sojourn.move-over=standby").run(context -> {
            String cookie = Servers.tokenAfter(context, null,
                    request -> request.getSession().setAttribute(SessionSettings.CONTEXT, NamelessPrincipalTest.contextOf(account)));
            assertThat(context.getBean(SojournSessionRepository.class).findByPrincipalName(account.toString())).hasSize(1);
            context.getBean(SojournDevices.class).logOutUser(account.toString());
            Servers.serve(context, cookie, Servers.page(request -> assertThat(request.getSession(false)).isNull()));
        });
    }

    @Test
    void aSessionThatDoesNotFitMovesWithoutItsLargestValueAndLogsInAndOut(CapturedOutput log) {
        String cookie = oldCookie(application, "x".repeat(70_000));
        application.withPropertyValues("sojourn.move-over=import").run(context -> {
            assertThat(attribute(context, cookie, SessionSettings.PRINCIPAL)).isEqualTo(user);
            assertThat(attribute(context, cookie, "cart")).isNull();
            await().atMost(Servers.PATIENCE).untilAsserted(() -> assertThat(log).contains("'cart' does not fit"));

            String renewed = Servers.tokenAfter(context, cookie, HttpServletRequest::changeSessionId);
            assertThat(Servers.tokenAfter(context, renewed, request -> request.getSession().invalidate())).isEmpty();
        });
    }

    @Test
    void whatIsChosenForAnImportFillsASessionAndFits() {
        AttributeCodec codec = new AttributeCodec("spring", new FilteredJavaSerializer(List.of(), getClass().getClassLoader()));
        Map.of(1, 255, 1000, 63).forEach((length, fitting) -> {
            MapSession session = new MapSession();
            IntStream.range(100, 400).forEach(i -> session.setAttribute("value" + i, "<".repeat(length)));
            session.setAttribute(SessionSettings.PRINCIPAL, "u".repeat(1001));
            MovedAttributes moved = MovedAttributes.of(session, codec, new TokenMask(List.of()));

            assertThat(moved.encoded()).hasSizeBetween(fitting, fitting + 2).containsKey("spring:" + SessionSettings.PRINCIPAL);
            assertThat(moved.leftBehind()).hasSize(302 - moved.encoded().size());
            Servers.API.send("POST", "/v1/sessions", Map.of("attributes", moved.encoded())).success();
        });
    }

    @Test
    void aSessionThatCannotBeReadOrImportedStaysAndItsBrowserLogsIn() {
        WebApplicationContextRunner shortIds = application.withBean(SessionIdGenerator.class, () -> () -> "short");
        List<String> cookies = List.of(oldCookie(shortIds, "tea"), unreadableCookie());
        application.withPropertyValues("sojourn.move-over=import").run(context -> {
            for (String cookie : cookies) {
                assertThat(attribute(context, cookie, SessionSettings.PRINCIPAL)).isNull();
                assertThat(Servers.peek(logIn(context, cookie)).userId()).isEqualTo(user);
            }
            context.getBean(BackgroundMove.class).runOnce();
            assertThat(((MovingStore) context.getBean(SojournSessionRepository.class).store).finished).isFalse();
            assertThat(context.getBean(OldStore.class).ids()).hasSize(2);

            for (String cookie : cookies) {
                assertThat(Servers.tokenAfter(context, cookie, request -> request.getSession().invalidate())).isEmpty();
            }
            assertThat(context.getBean(OldStore.class).ids()).isEmpty();
        });
    }

    private String unreadableCookie() {
        return oldCookie(application, new Unreadable());
    }

    @Test
    void onStandbyValuesNeedNotFitInSojourn() {
        SecurityContext login = new SecurityContextImpl(UsernamePasswordAuthenticationToken.authenticated(
                new User(user, "", List.of()), AttributesTest.jpaSetOf("x".repeat(70_000)), List.of()));
        onStandby(application, (context, store) -> {
            String cookie = Servers.tokenAfter(context, null, request -> request.getSession().setAttribute(SessionSettings.CONTEXT, login));
            assertThat(attribute(context, cookie, SessionSettings.CONTEXT)).isEqualTo(login);
        });
    }

    @Test
    void aRevocationInSojournRefusesOlderSessionsEvenUnderANewIdAndNoLaterLogin() {
        String untouched = oldCookie(application, "tea");
        String renewing = oldCookie(application, "tea");
        onStandby(application, (context, store) -> {
            Servers.API.send("DELETE", "/v1/users/" + user + "/sessions", null).success();
            String renewed = Servers.tokenAfter(context, renewing, HttpServletRequest::changeSessionId);
            String later = logIn(context, null);

            store.old.ids().toList().forEach(store.mover::move);
            assertThat(Stream.of(untouched, renewed).map(Servers::peek)).containsOnlyNulls();
            assertThat(Servers.peek(later).userId()).isEqualTo(user);
            assertThat(store.old.ids()).isEmpty();
        });
    }

    @Test
    void neitherARememberedLoginOfARevokedUserNorAnImpersonationIsImported() {
        Authentication admin = Servers.contextOf("admin").getAuthentication();
        List<Authentication> logins = List.of(new RememberMeAuthenticationToken("key", user, List.of()),
                UsernamePasswordAuthenticationToken.authenticated(user, null, List.of(new SwitchUserGrantedAuthority("PREVIOUS", admin))));
        onStandby(application, (context, store) -> {
            Servers.API.send("DELETE", "/v1/users/" + user + "/sessions", null).success();
            for (Authentication login : logins) {
                String cookie = cookieOfOld(store, login);
                assertThat(attribute(context, cookie, SessionSettings.CONTEXT)).isEqualTo(new SecurityContextImpl(login));

                store.mover.move(store.transport.oldIdOf(cookie));
                assertThat(attribute(context, cookie, SessionSettings.CONTEXT)).isNull();
            }
        });
    }

    private static String cookieOfOld(MovingStore store, Authentication login) {
        return store.transport.tokenOfOldId(
                store.old.create(session -> session.setAttribute(SessionSettings.CONTEXT, new SecurityContextImpl(login))).getId());
    }

    private void remember(HttpServletRequest request) {
        request.getSession().setAttribute(SessionSettings.CONTEXT,
                new SecurityContextImpl(new RememberMeAuthenticationToken("key", user, List.of())));
    }

    @ParameterizedTest
    @ValueSource(strings = {"others", "everywhere", "user"})
    void onStandbyARevocationReachesRememberMeCookies(String how) {
        String own = oldCookie(application, "tea");
        onStandby(application, (context, store) -> {
            String visitor = Servers.tokenAfter(context, null, request -> request.getSession().setAttribute("cart", "coffee"));
            String remembered = Servers.tokenAfter(context, visitor, this::remember);
            assertThat(attribute(context, remembered, "cart")).isEqualTo("coffee");

            SojournDevices devices = context.getBean(SojournDevices.class);
            Servers.serve(context, own, Servers.page(switch (how) {
                case "others" -> devices::logOutOthers;
                case "everywhere" -> devices::logOutEverywhere;
                default -> request -> devices.logOutUser(user);
            }));

            assertThat(Servers.serve(context, null, Servers.page(this::remember)).getStatus()).isEqualTo(403);
            assertThat(attribute(context, remembered, "cart")).isNull();
            assertThat(attribute(context, own, "cart")).isEqualTo(how.equals("others") ? "tea" : null);
        });
    }

    @Test
    void onStandbyRevokingAnImpersonatorEndsTheImpersonation() {
        String admin = Servers.newUser();
        String usersOwn = oldCookie(application, "tea");
        onStandby(application, (context, store) -> {
            String cookie = cookieOfOld(store, UsernamePasswordAuthenticationToken.authenticated(user, null,
                    List.of(new SwitchUserGrantedAuthority("PREVIOUS", Servers.contextOf(admin).getAuthentication()))));
            context.getBean(SojournDevices.class).logOutUser(admin);

            assertThat(attribute(context, cookie, SessionSettings.CONTEXT)).isNull();
            assertThat(attribute(context, usersOwn, "cart")).isEqualTo("tea");
        });
    }

    @Test
    void onStandbyAProvidersLogoutEndsItsSessionsAndNoOther() {
        onStandby(application, (context, store) -> {
            List<String> cookies = Stream.of("laptop", "phone")
                    .map(sid -> OidcIdToken.withTokenValue("-").issuer("https://id.example").subject(user).claim("sid", user + sid).build())
                    .map(token -> cookieOfOld(store, new OAuth2AuthenticationToken(new DefaultOidcUser(null, token), null, "id"))).toList();

            store.revokeUpstream("https://another.example", "subject", user);
            store.revokeUpstream("https://id.example", "sid", user + "laptop");
            assertThat(attribute(context, cookies.get(0), SessionSettings.CONTEXT)).isNull();
            assertThat(attribute(context, cookies.get(1), SessionSettings.CONTEXT)).isNotNull();

            store.revokeUpstream("https://id.example", "subject", user);
            assertThat(attribute(context, cookies.get(1), SessionSettings.CONTEXT)).isNull();
        });
    }

    @Test
    void aSessionThatMaximumSessionsHasExpiredIsNotImported() {
        String cookie = oldCookie(application, "tea");
        onStandby(application, (context, store) -> {
            String id = store.transport.oldIdOf(cookie);
            store.old.update(id, session -> session.setAttribute(SessionSettings.EXPIRED, true));
            store.mover.move(id);

            assertThat(Servers.peek(cookie)).isNull();
            assertThat(store.old.ids()).isEmpty();
        });
    }

    @Test
    void theSessionThatLogsOthersOutOnStandbyStillMoves() {
        List<String> cookies = Stream.generate(() -> oldCookie(application, "tea")).limit(3).toList();
        onStandby(application, (context, store) -> {
            store.mover.move(store.transport.oldIdOf(cookies.get(2)));
            Servers.serve(context, cookies.get(0), Servers.page(context.getBean(SojournDevices.class)::logOutOthers));

            store.old.ids().toList().forEach(store.mover::move);
            assertThat(cookies.stream().filter(cookie -> Servers.peek(cookie) != null)).containsExactly(cookies.get(0));
        });
    }

    @Test
    void aSessionKeepsTheTimeThatItHadLeft() {
        String cookie = oldCookie(application, "tea");
        Instant lastUse = Instant.now().minus(Duration.ofDays(3)).truncatedTo(ChronoUnit.MILLIS);
        onStandby(application, (context, store) -> {
            String id = store.transport.oldIdOf(cookie);
            store.old.update(id, session -> {
                session.setMaxInactiveInterval(Duration.ofDays(14));
                session.setLastAccessedTime(lastUse);
            });
            store.old.setCreationTime(id, lastUse.minus(Duration.ofDays(60)));
            store.mover.move(id);
            assertThat(Servers.peek(cookie).time("expiresAt")).isEqualTo(lastUse.plus(Duration.ofDays(14)));
        });
    }

    @Test
    void aChangeOfIdOnStandbyKeepsAWriteThatFollowedAnImportersMark() {
        String cookie = oldCookie(application, "tea");
        AtomicReference<Callable<?>> duringRead = new AtomicReference<>();
        RedisSerializer<Object> pausing = new JdkSerializationRedisSerializer() {
            @Override
            public Object deserialize(byte[] bytes) {
                runOnce(duringRead);
                return super.deserialize(bytes);
            }
        };
        onStandby(application.withBean("springSessionDefaultRedisSerializer", RedisSerializer.class, () -> pausing), (context, store) -> {
            String renewed = Servers.tokenAfter(context, cookie, request -> {
                request.changeSessionId();
                // The renewal has fetched the entry. An importer then gets as far as its import, and a write reaches Sojourn.
                duringRead.set(() -> {
                    store.old.markMoving(store.transport.oldIdOf(cookie));
                    importByHand(store, cookie);
                    return store.remote.patchById(Servers.peek(cookie).id(), new SessionStore.Patch(Map.of("spring:cart", "coffee"), null));
                });
            });
            assertThat(attribute(context, renewed, "cart")).isEqualTo("coffee");
            assertThat(store.findByUser(user)).hasSize(1);
        });
    }

    @Test
    void aDryRunReportsWhatWouldNotFitAndChangesNothing(CapturedOutput log) {
        String fitting = oldCookie(application, "tea");
        String large = oldCookie(application, "x".repeat(70_000));
        oldCookie(application, new BadAttributeValueExpException("x"));
        unreadableCookie();
        application.withConfiguration(AutoConfigurations.of(DryRunAutoConfiguration.class))
                .withPropertyValues("sojourn.move-over=dry-run", "sojourn.policy=mistyped").run(context -> {
                    await().atMost(Servers.PATIENCE).untilAsserted(() -> assertThat(log).contains("Dry run: 3 of 4 live sessions"));
                    assertThat(log).contains("1 session, as of [" + user + "]: The session attribute 'cart' does not fit",
                            "BadAttributeValueExpException is refused", "'cart' cannot be read from Spring Session", "'mistyped'")
                            .doesNotContain(large, new String(Base64.getDecoder().decode(large), StandardCharsets.UTF_8));

                    assertThat(attribute(context, large, "cart")).asString().hasSize(70_000);
                    assertThat(attribute(context, logIn(context, fitting), "cart")).isEqualTo("tea");
                    assertThat(context).doesNotHaveBean(SojournSessionRepository.class);
                    assertThat(context.getBean(StringRedisTemplate.class).keys("*" + user + "*")).hasSize(4);
                    assertThat(Servers.historyOf(user)).doesNotContain("session.");
                });
    }

    private String logIn(ApplicationContext context, String cookie) throws Exception {
        return Servers.tokenAfter(context, cookie, request -> {
            request.getSession().setAttribute(SessionSettings.CONTEXT, Servers.contextOf(user));
            request.changeSessionId();
        });
    }

    private static Object attribute(ApplicationContext context, String cookie, String name) throws Exception {
        AtomicReference<Object> value = new AtomicReference<>();
        assertThat(Servers.serve(context, cookie, Servers.page(request ->
                value.set(request.getSession(false) == null ? null : request.getSession().getAttribute(name)))).getStatus()).isEqualTo(200);
        return value.get();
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
                importByHand(store, cookie);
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
        String cookie = oldCookie(application, "tea");
        onStandby(application.withPropertyValues("sojourn.policy=mistyped"), (context, store) -> {
            String id = store.transport.oldIdOf(cookie);
            assertThatRuntimeException().isThrownBy(() -> store.mover.move(id));
            assertThat(attribute(context, cookie, "cart")).isEqualTo("tea");

            store.old.markMoving(id);
            assertThatRuntimeException().isThrownBy(() -> store.mover.move(id));
            assertThat(store.old.isMoving(id)).isTrue();
        });
    }

    private void importByHand(MovingStore store, String cookie) {
        SessionStore.Patch login = new SessionStore.Patch(Map.of("spring:" + SessionSettings.PRINCIPAL, user), null);
        store.remote.importSession(cookie, user, login, Map.of());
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
