package dev.sojourn.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.sojourn.spring.ApiClient.Answer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.util.StringUtils;

/** Sends reads through a proxy that holds back the answer to the first call, so that later reads share a list. */
class BatcherTest {

    private static final String READ = "/v1/browser/read";
    private static final Map<String, Object> UNAVAILABLE = Map.of("status", 503, "code", "store_unavailable");

    private final List<Integer> listSizes = new CopyOnWriteArrayList<>();
    private final CompletableFuture<Void> releaseFirstCall = new CompletableFuture<>();
    private final ExecutorService proxyThreads = Executors.newCachedThreadPool();
    /** Changes the answer to a list of several items. Null closes the connection. */
    private volatile UnaryOperator<Answer> fault = UnaryOperator.identity();
    private HttpServer proxy;
    private ApiClient api;
    private Batcher batcher;

    @BeforeEach
    void startProxy() throws IOException {
        proxy = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        proxy.setExecutor(proxyThreads);
        proxy.createContext(READ, this::forward);
        proxy.start();
        api = Servers.clientOf("http://127.0.0.1:" + proxy.getAddress().getPort());
        batcher = new Batcher(api, READ, Servers.PATIENCE);
    }

    @AfterEach
    void stopProxy() {
        releaseFirstCall.complete(null);
        api.close();
        proxy.stop(0);
        proxyThreads.shutdown();
    }

    private void forward(HttpExchange exchange) throws IOException {
        try (exchange) {
            byte[] request = exchange.getRequestBody().readAllBytes();
            int size = StringUtils.countOccurrencesOf(new String(request, UTF_8), "\"cookies\"");
            Answer answer = Servers.API.exchange("POST", READ, request, Servers.API.newDeadline());
            boolean isFirst = listSizes.isEmpty();
            listSizes.add(size);
            if (isFirst) {
                releaseFirstCall.join();
            }
            answer = size > 1 ? fault.apply(answer) : answer;
            if (answer != null) {
                byte[] body = ApiClient.toJson(answer.body());
                exchange.sendResponseHeaders(answer.status(), body.length);
                exchange.getResponseBody().write(body);
            }
        }
    }

    private static Map<String, Object> readOf(String token) {
        return Map.of("cookies", List.of(token), "sharedLogin", true);
    }

    private static Map<String, Object> readOfUser(String user) {
        return readOf(Servers.logInElsewhere(user));
    }

    private static String userOf(Answer answer) {
        return StoredSession.of(answer.success().get("session")).userId();
    }

    private static List<String> newUsers(int count) {
        return Stream.generate(Servers::newUser).limit(count).toList();
    }

    private CompletableFuture<Answer> holdFirstCall(Map<String, Object> item) {
        CompletableFuture<Answer> held = CompletableFuture.supplyAsync(() -> batcher.send(ApiClient.toJson(item)), proxyThreads);
        await().atMost(Servers.PATIENCE).until(() -> listSizes.size() == 1);
        return held;
    }

    /** Returns once the item's thread waits in the batcher, or has its answer. */
    private CompletableFuture<Answer> enqueue(Map<String, Object> item) {
        CompletableFuture<Thread> sender = new CompletableFuture<>();
        CompletableFuture<Answer> answer = CompletableFuture.supplyAsync(() -> batcher.send(ApiClient.toJson(item)), task -> {
            Thread thread = new Thread(task);
            thread.start();
            sender.complete(thread);
        });
        await().atMost(Servers.PATIENCE).pollInterval(Duration.ofMillis(1))
                .until(() -> sender.join().getState() != Thread.State.RUNNABLE && sender.join().getState() != Thread.State.BLOCKED);
        return answer;
    }

    private List<CompletableFuture<Answer>> sendTogether(List<Map<String, Object>> items) {
        holdFirstCall(readOf("none"));
        List<CompletableFuture<Answer>> answers = items.stream().map(this::enqueue).toList();
        releaseFirstCall.complete(null);
        return answers;
    }

    private void assertEachReadsItsOwnSession(int count) {
        List<String> users = newUsers(count);
        List<CompletableFuture<Answer>> answers = sendTogether(users.stream().map(BatcherTest::readOfUser).toList());
        assertThat(answers).map(answer -> userOf(answer.join())).isEqualTo(users);
    }

    @Test
    void concurrentReadsShareListsOfAtMost64() {
        assertEachReadsItsOwnSession(70);
        assertThat(listSizes).containsExactly(1, 64, 6);
    }

    @Test
    void aListStaysWithinTheSizeThatTheApiAccepts() {
        List<CompletableFuture<Answer>> answers = sendTogether(Collections.nCopies(3, readOf("x".repeat(60_000))));
        assertThat(answers).allMatch(answer -> answer.join().isSuccess());
        assertThat(listSizes).containsExactly(1, 2, 1);
    }

    @Test
    void aReadAfterALogoutDoesNotJoinAnEarlierCall() {
        String user = Servers.newUser();
        Map<String, Object> read = readOfUser(user);
        CompletableFuture<Answer> before = holdFirstCall(read);
        Servers.API.send("DELETE", "/v1/users/" + user + "/sessions", null).success();
        CompletableFuture<Answer> after = enqueue(read);
        releaseFirstCall.complete(null);

        assertThat(userOf(before.join())).isEqualTo(user);
        assertThat(after.join().success()).containsEntry("state", "none");
    }

    @Test
    void aSlowCallDoesNotHoldUpLaterOnes() {
        batcher = new Batcher(api, READ, Duration.ofMillis(5));
        CompletableFuture<Answer> slow = holdFirstCall(readOf("none"));
        String user = Servers.newUser();

        assertThat(userOf(batcher.send(ApiClient.toJson(readOfUser(user))))).isEqualTo(user);
        assertThat(slow).isNotDone();
    }

    @Test
    void anInvalidItemFailsAlone() {
        String user = Servers.newUser();
        List<CompletableFuture<Answer>> answers = sendTogether(List.of(Map.of("cookies", 7), readOfUser(user)));

        assertThat(answers.get(0).join().is("invalid_request")).isTrue();
        assertThat(userOf(answers.get(1).join())).isEqualTo(user);
    }

    @Test
    void theItemsOfARefusedListAreSentAlone() {
        fault = answer -> new Answer(413, Map.of("code", "too_large"));
        assertEachReadsItsOwnSession(3);
        assertThat(listSizes).containsExactly(1, 3, 1, 1, 1);
    }

    @Test
    void aSlowItemIsSentAgainAlone() {
        fault = answer -> {
            List<Object> results = new ArrayList<>((List<?>) answer.body().get("results"));
            results.set(1, Map.of("error", UNAVAILABLE));
            return new Answer(200, Map.of("results", results));
        };
        assertEachReadsItsOwnSession(3);
        assertThat(listSizes).containsExactly(1, 3, 1);
    }

    @Test
    void anAnswerWithTooFewResultsIsGivenToNobody() {
        fault = answer -> new Answer(200, Map.of("results", ((List<?>) answer.body().get("results")).subList(1, 3)));
        assertThat(sendTogether(newUsers(3).stream().map(BatcherTest::readOfUser).toList()))
                .allMatch(answer -> answer.join().status() == 502);
    }

    @Test
    void anOverloadedApiGetsNoFurtherReads() {
        fault = answer -> new Answer(503, UNAVAILABLE);
        assertThat(sendTogether(Collections.nCopies(3, readOf("none")))).allMatch(answer -> answer.join().status() == 503);
        assertThat(listSizes).containsExactly(1, 3);
    }

    @Test
    void theOtherThreadsGoOnWhenTheSendersConnectionFails() {
        fault = answer -> null;
        List<String> users = newUsers(2);
        List<CompletableFuture<Answer>> answers = sendTogether(users.stream().map(BatcherTest::readOfUser).toList());

        assertThat(answers.get(0)).failsWithin(Servers.PATIENCE).withThrowableThat().withCauseInstanceOf(SojournUnavailableException.class);
        assertThat(userOf(answers.get(1).join())).isEqualTo(users.get(1));
    }
}
