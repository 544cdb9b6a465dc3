package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import jakarta.servlet.http.HttpServletRequest;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.WebSocket;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.web.socket.config.annotation.EnableWebSocket;
import org.springframework.web.socket.config.annotation.EnableWebSocketMessageBroker;
import org.springframework.web.socket.config.annotation.StompEndpointRegistry;
import org.springframework.web.socket.config.annotation.WebSocketConfigurer;
import org.springframework.web.socket.config.annotation.WebSocketHandlerRegistry;
import org.springframework.web.socket.config.annotation.WebSocketMessageBrokerConfigurer;
import org.springframework.web.socket.handler.TextWebSocketHandler;

/** Sockets are open on one instance, and their sessions are made and ended on another. */
class SocketsTest {

    private static final List<String> ENDPOINTS =
            List.of("/plain", "/any", "/stomp", "/stomp-sockjs/websocket", "/stomp-sockjs/0/a/websocket");
    private static final int POLICY_VIOLATION = 1008;
    private static final HttpClient CLIENT = HttpClient.newHttpClient();
    private static ConfigurableApplicationContext chat;

    private final String user = Servers.newUser();

    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration
    @EnableWebSocket
    @EnableWebSocketMessageBroker
    static class Chat implements WebSocketConfigurer, WebSocketMessageBrokerConfigurer {

        @Bean
        SecurityFilterChain openSockets(HttpSecurity http) throws Exception {
            return http.securityMatcher("/admin/**").build();
        }

        @Override
        public void registerWebSocketHandlers(WebSocketHandlerRegistry registry) {
            registry.addHandler(new TextWebSocketHandler(), "/plain", "/passive", "/*");
        }

        @Override
        public void registerStompEndpoints(StompEndpointRegistry registry) {
            registry.setOrder(0); // before the handler for any path
            registry.addEndpoint("/stomp");
            registry.addEndpoint("/stomp-sockjs").withSockJS();
        }
    }

    private record Client(WebSocket socket, CompletableFuture<Integer> closeCode) {

        void assertClosedForItsSession() {
            assertThat(closeCode).succeedsWithin(Servers.PATIENCE).isEqualTo(POLICY_VIOLATION);
        }
    }

    @BeforeAll
    static void start() {
        chat = startChat("none");
    }

    @AfterAll
    static void stop() {
        chat.close();
    }

    @AfterEach
    void endSessions() {
        chat.getBean(SojournDevices.class).logOutUser(user);
        await().atMost(Servers.PATIENCE).until(() -> chat.getBean(SessionSockets.class).open.isEmpty());
    }

    private static ConfigurableApplicationContext startChat(String moveOver) {
        return new SpringApplicationBuilder(Chat.class).properties("server.address=127.0.0.1", "server.port=0", "server.shutdown=immediate",
                "sojourn.url=" + Servers.URL, "sojourn.api-key=dev", "sojourn.timeout=20s", "sojourn.move-over=" + moveOver,
                "sojourn.passive-paths=/passive", "spring.data.redis.host=127.0.0.1",
                "spring.data.redis.port=" + Servers.REDIS_PORT).run();
    }

    private static Client connect(ApplicationContext instance, String path, String token) {
        int before = instance.getBean(SessionSockets.class).open.size();
        CompletableFuture<Integer> closeCode = new CompletableFuture<>();
        URI address = URI.create("ws://127.0.0.1:" + instance.getEnvironment().getProperty("local.server.port") + path);
        WebSocket socket = CLIENT.newWebSocketBuilder().header("Cookie", "SESSION=" + token)
                .buildAsync(address, new WebSocket.Listener() {
                    @Override
                    public CompletionStage<?> onClose(WebSocket closed, int code, String reason) {
                        closeCode.complete(code);
                        return null;
                    }
                }).join();
        await().atMost(Servers.PATIENCE).until(() -> instance.getBean(SessionSockets.class).open.size() > before);
        return new Client(socket, closeCode);
    }

    @Test
    void aLogoutClosesItsSessionsSocketsAndARevocationTheRest() {
        Servers.application().run(other -> {
            String first = Servers.logIn(other, user);
            String second = Servers.logIn(other, user);
            List<Client> ofFirst = ENDPOINTS.stream().map(path -> connect(chat, path, first)).toList();
            Client ofSecond = connect(chat, "/plain", second);

            Servers.tokenAfter(other, second, HttpServletRequest::changeSessionId);
            Servers.serve(other, first, Servers.page(request -> request.getSession().invalidate()));
            ofFirst.forEach(Client::assertClosedForItsSession);
            String third = Servers.logIn(other, user);
            Client ofLaterRound = connect(chat, "/plain", third);
            Servers.serve(other, third, Servers.page(request -> request.getSession().invalidate()));
            ofLaterRound.assertClosedForItsSession();
            assertThat(ofSecond.closeCode()).as("a change of id closes nothing").isNotDone();

            other.getBean(SojournDevices.class).logOutUser(user);
            ofSecond.assertClosedForItsSession();
        });
    }

    @Test
    void chattingSlidesTheSessionAndNeitherHeartbeatsNorAPassiveSocketDo() {
        // A session slides once in a tenth of its timeout.
        Servers.application().withPropertyValues("spring.session.timeout=50s").run(other -> {
            String idle = Servers.logIn(other, user);
            String chatting = Servers.logIn(other, user);
            Client talker = connect(chat, "/plain", chatting);
            Client listener = connect(chat, "/plain", idle);
            Client passive = connect(chat, "/passive", idle);
            Instant idleSince = Servers.peek(idle).time("lastSeenAt");
            Instant before = Servers.peek(chatting).time("lastSeenAt");
            await().atMost(Servers.PATIENCE).until(() -> {
                listener.socket().sendText("\n", true).join();
                passive.socket().sendText("poll", true).join();
                talker.socket().sendText("hello", true).join();
                return Servers.peek(chatting).time("lastSeenAt").isAfter(before);
            });
            assertThat(Servers.peek(idle).time("lastSeenAt")).isEqualTo(idleSince);

            for (String token : List.of(chatting, idle)) {
                Servers.API.send("PATCH", "/v1/sessions/" + Servers.peek(token).id(), Map.of("idleTimeoutSeconds", 1));
            }
            List.of(talker, listener, passive).forEach(Client::assertClosedForItsSession);
        });
    }

    @Test
    void aGuestsSocketOutlivesItsSession() throws Exception {
        String token = Servers.tokenAfter(chat, null, request -> request.getSession().setAttribute("cart", "tea"));
        Client guest = connect(chat, "/plain", token);
        Servers.serve(chat, token, Servers.page(request -> request.getSession().invalidate()));
        await().atMost(Servers.PATIENCE).until(() -> chat.getBean(SessionSockets.class).open.isEmpty());

        guest.socket().sendClose(WebSocket.NORMAL_CLOSURE, "");
        assertThat(guest.closeCode()).succeedsWithin(Servers.PATIENCE).isEqualTo(WebSocket.NORMAL_CLOSURE);
    }

    @Test
    void onStandbyASocketFollowsItsSessionIntoSojourn() throws Exception {
        try (ConfigurableApplicationContext standby = startChat("standby")) {
            String staying = Servers.logIn(standby, user);
            String moving = Servers.logIn(standby, user);
            Client ofStaying = connect(standby, "/plain", staying);
            Client ofMoving = connect(standby, "/plain", moving);
            MovingStore store = (MovingStore) standby.getBean(SojournSessionRepository.class).store;

            store.mover.move(store.transport.oldIdOf(moving));
            Servers.serve(standby, staying, Servers.page(request -> request.getSession().invalidate()));
            ofStaying.assertClosedForItsSession();
            assertThat(standby.getBean(SessionSockets.class).open).hasSize(1);

            Servers.API.send("DELETE", "/v1/users/" + user + "/sessions", null).success();
            ofMoving.assertClosedForItsSession();
        }
    }
}
