package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpServer;
import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.mock.web.MockHttpServletResponse;
import org.springframework.security.authentication.event.AuthenticationSuccessEvent;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.web.authentication.session.SessionFixationProtectionStrategy;

/** What an application may do with its session beyond the adapters' common suite. */
class RequestTest {

    private final String user = Servers.newUser();

    private static void changeIdByHand(HttpServletRequest request) {
        Object context = request.getSession().getAttribute(SessionSettings.CONTEXT);
        request.getSession().invalidate();
        request.getSession().setAttribute(SessionSettings.CONTEXT, context);
    }

    @Test
    void copyingTheUserIntoANewSessionChangesTheId() {
        Servers.application().run(context -> {
            String token = Servers.logIn(context, user);
            Instant deadline = Servers.peek(token).time("absoluteExpiresAt");
            MockHttpServletResponse response = Servers.serve(context, token, Servers.page(RequestTest::changeIdByHand));

            assertThat(response.getCookies()).hasSize(1);
            assertThat(Servers.peek(response.getCookie("SESSION").getValue()).userId()).isEqualTo(user);
            assertThat(Servers.peek(response.getCookie("SESSION").getValue()).time("absoluteExpiresAt")).isEqualTo(deadline);
            assertThat(Servers.peek(token)).isNull();
        });
    }

    @Test
    void withoutAnAuthenticationNothingOutlastsARevocation() {
        List<Consumer<HttpServletRequest>> lateWork = List.of(RequestTest::changeIdByHand,
                request -> request.getSession().setAttribute(SessionSettings.CONTEXT, Servers.contextOf(user + "-switched")),
                request -> {
                    request.changeSessionId();
                    request.getSession().setAttribute(SessionSettings.CONTEXT, Servers.contextOf(user));
                });
        Servers.application().run(context -> {
            SojournSessionRepository repository = context.getBean(SojournSessionRepository.class);
            for (Consumer<HttpServletRequest> work : lateWork) {
                Servers.serve(context, Servers.logIn(context, user), Servers.page(request -> {
                    request.getSession();
                    context.getBean(SojournDevices.class).logOutUser(user);
                    work.accept(request);
                }));
                assertThat(repository.findByPrincipalName(user)).isEmpty();
                assertThat(repository.findByPrincipalName(user + "-switched")).isEmpty();
            }
        });
    }

    @Test
    void aLogoutThatKeepsTheSessionEndsTheUsersToken() {
        Servers.application().run(context -> {
            String token = Servers.logIn(context, user);
            Servers.serve(context, token, Servers.page(request -> request.getSession().setAttribute("theme", "dark")));
            MockHttpServletResponse response = Servers.serve(context, token,
                    Servers.page(request -> request.getSession().removeAttribute(SessionSettings.CONTEXT)));

            assertThat(Servers.peek(token)).isNull();
            StoredSession visitor = Servers.peek(response.getCookie("SESSION").getValue());
            assertThat(visitor.userId()).isNull();
            assertThat(visitor.attributes()).containsEntry("spring:theme", "dark");
        });
    }

    @Test
    void aLogoutHappensEvenIfThePageThenFails() {
        Servers.application().run(context -> {
            String token = Servers.logIn(context, user);
            assertThatThrownBy(() -> Servers.serve(context, token, Servers.page(request -> {
                request.getSession().invalidate();
                throw new ArithmeticException();
            }))).isInstanceOf(ArithmeticException.class);
            assertThat(Servers.peek(token)).isNull();
        });
    }

    @Test
    void aWriteThatFailsAfterTheResponseHasBegunBreaksItOff() {
        Servers.application().run(app -> assertThatThrownBy(() -> Servers.serve(app, Servers.logIn(app, user), (request, response) -> {
            response.flushBuffer();
            ((HttpServletRequest) request).getSession().setAttribute("odd", new Object());
        })).isInstanceOf(SessionAttributeException.class));
    }

    @Test
    void anOutageIsA503EvenIfThePageCatchesIt() {
        Servers.application().withPropertyValues("sojourn.url=http://127.0.0.1:" + Servers.freePort()).run(context -> {
            MockHttpServletResponse response = Servers.serve(context, Servers.logInElsewhere(user), Servers.page(request -> {
                assertThatThrownBy(request::getSession).isInstanceOf(SojournUnavailableException.class);
                assertThatThrownBy(request::getSession).isInstanceOf(SojournUnavailableException.class);
            }));
            assertThat(response.getStatus()).isEqualTo(503);
            assertThat(response.getCookies()).isEmpty();
        });
    }

    @Test
    void outsideARequestEveryIdIsFinal() {
        Servers.application().run(context -> {
            SojournSessionRepository repository = context.getBean(SojournSessionRepository.class);
            SojournSession session = repository.createSession();
            String first = session.getId();
            session.setAttribute("cart", "tea");
            repository.save(session);
            SojournSession stale = repository.findById(first);

            String second = repository.findById(first).changeSessionId();

            assertThat(repository.findById(second).<String>getAttribute("cart")).isEqualTo("tea");
            assertThat(repository.findById(first)).isNull();
            assertThat(repository.findById(stale.changeSessionId())).isNull();
        });
    }

    @Test
    void aUserCanLogOutOnlyTheirOwnDevices() {
        String own = Servers.logInElsewhere(user);
        String others = Servers.logInElsewhere(Servers.newUser());
        Servers.application().run(context -> Servers.serve(context, Servers.logIn(context, user), Servers.page(request -> {
            assertThat(context.getBean(SojournDevices.class).logOut(request, Servers.peek(others).id())).isFalse();
            assertThat(context.getBean(SojournDevices.class).logOut(request, Servers.peek(own).id())).isTrue();
        })));
        assertThat(Servers.peek(others)).isNotNull();
        assertThat(Servers.peek(own)).isNull();
    }

    @Test
    void aChangeOfUserWithoutCredentialsReplacesALiveSession() {
        Servers.application().run(context -> {
            String token = Servers.logIn(context, user);
            String switched = Servers.tokenAfter(context, token,
                    request -> request.getSession().setAttribute(SessionSettings.CONTEXT, Servers.contextOf(user + "-switched")));

            assertThat(Servers.peek(switched).userId()).isEqualTo(user + "-switched");
            assertThat(Servers.peek(token)).isNull();
        });
    }

    @Test
    void aLogoutWrittenByHandEndsASessionWhoseIdHasJustChanged() {
        Servers.application().run(context -> {
            String old = Servers.logIn(context, user);
            String renewed = Servers.tokenAfter(context, old, HttpServletRequest::changeSessionId);

            assertThat(Servers.tokenAfter(context, old, request -> request.getSession(false).invalidate())).isEmpty();
            assertThat(Servers.peek(renewed)).isNull();
        });
    }

    @Test
    void theRepositoryMakesAUsersSession() {
        Servers.application().run(context -> {
            SojournSessionRepository repository = context.getBean(SojournSessionRepository.class);
            SojournSession session = repository.createSession();
            session.setAttribute(SessionSettings.PRINCIPAL, user);
            session.setMaxInactiveInterval(Duration.ofSeconds(600));
            repository.save(session);

            SojournSession found = repository.findById(repository.findById(session.getId()).changeSessionId());
            assertThat(repository.findByPrincipalName(user)).containsOnlyKeys(found.getId());
            assertThat(found.getMaxInactiveInterval()).hasSeconds(600);

            found.setMaxInactiveInterval(Duration.ofSeconds(-1));
            repository.save(found);
            assertThat(repository.findById(found.getId()).getMaxInactiveInterval()).hasSeconds(-1);
        });
    }

    @Test
    void aLoginThatCopiesAFullSessionLeavesTheLargestValueOut() {
        Servers.application().run(context -> {
            String visitor = Servers.tokenAfter(context, null, request -> {
                request.getSession().setAttribute("upload", "x".repeat(65_000));
                request.getSession().setAttribute("theme", "dark");
            });
            String token = Servers.tokenAfter(context, visitor, request -> {
                SecurityContext login = Servers.contextOf(user);
                context.publishEvent(new AuthenticationSuccessEvent(login.getAuthentication()));
                new SessionFixationProtectionStrategy().onAuthentication(login.getAuthentication(), request, new MockHttpServletResponse());
                request.getSession().setAttribute(SessionSettings.CONTEXT, login);
            });

            assertThat(Servers.peek(token).userId()).isEqualTo(user);
            assertThat(Servers.peek(token).attributes()).containsKey("spring:theme").doesNotContainKey("spring:upload");
        });
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void aTokenInAnAttributesNameIsTheApplicationsError(CapturedOutput log) {
        Servers.application().run(context -> {
            String token = Servers.logIn(context, user);
            for (Object value : List.of(1, new Object())) {
                MockHttpServletResponse response = Servers.serve(context, token,
                        Servers.page(request -> request.getSession().setAttribute("cart-" + token, value)));
                assertThat(response.getStatus()).isEqualTo(500);
                assertThat(response.getContentAsString() + log).contains("name holds the session's token").doesNotContain(token);
            }
        });
    }

    @Test
    void aPatchWhoseAnswerIsLostIsNotSentAgain() throws IOException {
        AtomicInteger received = new AtomicInteger();
        HttpServer hangsUp = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        hangsUp.createContext("/", exchange -> {
            received.addAndGet(exchange.getRequestMethod().equals("PATCH") ? 1 : 0);
            exchange.close();
        });
        hangsUp.start();
        try {
            Servers.application().withPropertyValues("sojourn.url=http://127.0.0.1:" + hangsUp.getAddress().getPort()).run(context -> {
                assertThatThrownBy(() -> context.getBean(RemoteStore.class).patchById("id", new SessionStore.Patch(Map.of("a", 1), null)))
                        .isInstanceOf(SojournUnavailableException.class);
                assertThat(received).hasValue(1);
            });
        } finally {
            hangsUp.stop(0);
        }
    }
}
