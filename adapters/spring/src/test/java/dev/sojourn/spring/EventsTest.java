package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import jakarta.servlet.http.HttpSessionEvent;
import jakarta.servlet.http.HttpSessionListener;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.context.event.EventListener;
import org.springframework.session.Session;
import org.springframework.session.events.AbstractSessionEvent;
import org.springframework.session.events.SessionCreatedEvent;
import org.springframework.session.events.SessionDeletedEvent;
import org.springframework.session.events.SessionExpiredEvent;

class EventsTest {

    static class Listener {

        final Queue<AbstractSessionEvent> heard = new ConcurrentLinkedQueue<>();
        volatile Predicate<AbstractSessionEvent> fails = event -> false;

        @EventListener
        void on(AbstractSessionEvent event) {
            if (fails.test(event)) {
                throw new NoClassDefFoundError("not even an Error ends the delivery");
            }
            heard.add(event);
        }

        List<AbstractSessionEvent> about(List<String> ids) {
            return heard.stream().filter(event -> ids.contains(event.getSessionId())).toList();
        }
    }

    private final String mark = UUID.randomUUID().toString();
    private final Listener listener = new Listener();
    private final WebApplicationContextRunner silent = Servers.application().withPropertyValues("spring.application.name=" + mark);
    private final WebApplicationContextRunner listening = silent.withBean(Listener.class, () -> listener);

    @Test
    void anApplicationWithoutAListenerDoesNotSubscribe() {
        silent.run(context -> assertThat(Servers.API.send("GET", "/v1/subscriptions/spring-" + mark, null).status()).isEqualTo(404));
    }

    @Test
    void twoInstancesHearASessionsLifeOnceWithItsFinalStateAndItsLoginNotAtAll() {
        listening.run(first -> listening.run(second -> {
            String visitor = Servers.tokenAfter(first, null, r -> r.getSession().setAttribute("mark", mark));
            String visitorId = Servers.peek(visitor).id();
            await().atMost(Servers.PATIENCE).until(() -> !listener.about(List.of(visitorId)).isEmpty());
            String token = Servers.tokenAfter(second, visitor,
                    r -> r.getSession().setAttribute(SessionSettings.CONTEXT, Servers.contextOf(mark)));
            List<String> ids = List.of(visitorId, Servers.peek(token).id());
            Servers.serve(first, token, Servers.page(r -> r.getSession().invalidate()));

            await().atMost(Servers.PATIENCE).until(() -> listener.about(ids).stream().anyMatch(SessionDeletedEvent.class::isInstance));
            assertThat(listener.about(ids)).hasExactlyElementsOfTypes(SessionCreatedEvent.class, SessionDeletedEvent.class);
            assertThat(listener.about(ids).get(0).<Session>getSession().<String>getAttribute("mark")).isEqualTo(mark);
            Session last = listener.about(ids).get(1).getSession();
            assertThat(last.<String>getAttribute("mark")).isEqualTo(mark);
            assertThat(last.<Object>getAttribute(SessionSettings.CONTEXT)).isEqualTo(Servers.contextOf(mark));
        }));
    }

    @Test
    void theEndOfADoubleClicksSpareSessionIsNotHeard() {
        listening.run(context -> {
            String visitor = Servers.tokenAfter(context, null, r -> r.getSession().setAttribute("mark", mark));
            List<String> ids = new ArrayList<>();
            for (int click = 0; click < 2; click++) {
                Servers.serve(context, visitor, Servers.page(request -> {
                    request.getSession().setAttribute(SessionSettings.CONTEXT, Servers.contextOf(mark));
                    ids.add(request.getSession().getId());
                }));
            }
            context.getBean(SojournSessionRepository.class).deleteById(ids.get(1));
            context.getBean(SojournSessionRepository.class).deleteById(ids.get(0));

            await().atMost(Servers.PATIENCE).until(() -> !listener.about(ids.subList(0, 1)).isEmpty());
            assertThat(Servers.historyOf(mark)).contains("spare=true");
            assertThat(listener.about(ids)).hasExactlyElementsOfTypes(SessionDeletedEvent.class);
        });
    }

    @Test
    void withoutAnEndListenerNoEventHoldsAValue() {
        HttpSessionListener countsCreations = new HttpSessionListener() {
            @Override
            public void sessionCreated(HttpSessionEvent event) {
            }
        };
        for (WebApplicationContextRunner application : List.of(silent, silent.withBean(HttpSessionListener.class, () -> countsCreations))) {
            application.run(context -> {
                String user = Servers.newUser();
                String token = Servers.logIn(context, user);
                Servers.serve(context, token, Servers.page(r -> r.getSession().setAttribute("refreshToken", mark)));
                Servers.serve(context, token, Servers.page(r -> r.getSession().invalidate()));

                assertThat(Servers.historyOf(user)).contains("session.revoked", "spring:refreshToken").doesNotContain(mark, "serialized");
            });
        }
    }

    @Test
    void aListenerThatThrowsHearsTheEventAgainAndItsOthersOnlyOnce() {
        AtomicInteger failuresLeft = new AtomicInteger(2);
        listener.fails = event -> event instanceof SessionDeletedEvent && failuresLeft.getAndDecrement() > 0;
        listening.run(context -> {
            List<String> ids = logInAndOut(context);
            await().atMost(Servers.PATIENCE).until(() -> listener.about(ids).size() >= 2);
            assertThat(failuresLeft).hasValueLessThan(0);
            assertThat(listener.about(ids)).hasExactlyElementsOfTypes(SessionCreatedEvent.class, SessionDeletedEvent.class);
        });
    }

    @Test
    @Tag("slow") // an unacknowledged batch comes again after 30 s
    void anEventThatOneInstanceCannotHandleReachesTheNext() {
        AtomicInteger failures = new AtomicInteger();
        List<String> ids = new ArrayList<>();
        listener.fails = event -> event instanceof SessionDeletedEvent && failures.incrementAndGet() > 0;
        listening.run(context -> {
            ids.addAll(logInAndOut(context));
            await().atMost(Servers.PATIENCE).until(() -> failures.get() >= 3);
        });
        listener.fails = event -> false;
        listening.run(context -> await().atMost(Servers.PATIENCE.multipliedBy(2))
                .until(() -> listener.about(ids).stream().anyMatch(SessionDeletedEvent.class::isInstance)));
    }

    @Test
    void anEventThatAlwaysFailsIsGivenUpAndItsUsersLaterOnesAreHeard() {
        List<String> poisoned = new CopyOnWriteArrayList<>();
        listener.fails = event -> poisoned.contains(event.getSessionId());
        listening.withPropertyValues("sojourn.events.retry-for=300ms").run(context -> {
            String token = Servers.logIn(context, mark);
            poisoned.add(Servers.peek(token).id());
            Servers.serve(context, token, Servers.page(request -> request.getSession().invalidate()));
            List<String> later = logInAndOut(context);

            await().atMost(Servers.PATIENCE).until(() -> listener.about(later).size() == 2
                    && Servers.API.send("GET", "/v1/subscriptions/spring-" + mark, null).success().get("backlog").equals(0));
            assertThat(listener.about(poisoned)).noneMatch(SessionDeletedEvent.class::isInstance);
        });
    }

    private List<String> logInAndOut(ApplicationContext context) throws Exception {
        String token = Servers.logIn(context, mark);
        List<String> ids = List.of(Servers.peek(token).id());
        Servers.serve(context, token, Servers.page(request -> request.getSession().invalidate()));
        return ids;
    }

    @Test
    void anExpiryWhileTheApplicationIsDownIsHeardLater() {
        listening.run(context -> assertThat(context.getBean(SessionEvents.class).isRunning()).isTrue());
        StoredSession session = StoredSession.of(Servers.API.send("POST", "/v1/sessions", Map.of("idleTimeoutSeconds", 1))
                .success().get("session"));
        await().atMost(Servers.PATIENCE).until(() -> Servers.API.send("GET", "/v1/sessions/" + session.id(), null).status() == 404);

        listening.run(context -> await().atMost(Servers.PATIENCE)
                .until(() -> listener.about(List.of(session.id())).stream().anyMatch(SessionExpiredEvent.class::isInstance)));
    }
}
