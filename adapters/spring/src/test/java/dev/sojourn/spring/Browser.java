package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.HttpCookie;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Keeps cookies, follows no redirect, and sends each request to the next of an application's replicas. */
final class Browser {

    private static final HttpClient CLIENT = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    final Map<String, String> cookies = new HashMap<>();
    /** A name and a password for HTTP Basic, with a colon between them. */
    String basic;

    private final int[] ports;
    private int requests;

    Browser(int... ports) {
        this.ports = ports;
    }

    String token() {
        return cookies.get("SESSION");
    }

    HttpResponse<String> get(String path) throws Exception {
        return send(path, HttpRequest.newBuilder());
    }

    HttpResponse<String> post(String path, String form) throws Exception {
        return send(path, HttpRequest.newBuilder().header("Content-Type", "application/x-www-form-urlencoded")
                .POST(HttpRequest.BodyPublishers.ofString(form)));
    }

    /** Returns the CSRF field of a page's form. */
    String csrf(String path) throws Exception {
        Matcher csrf = Pattern.compile("name=\"_csrf\"[^>]* value=\"([^\"]+)\"").matcher(get(path).body());
        assertThat(csrf.find()).as("a form at " + path).isTrue();
        return "_csrf=" + csrf.group(1);
    }

    static String locationOf(HttpResponse<?> response) {
        return response.headers().firstValue("Location").orElse("none, with the status " + response.statusCode());
    }

    private HttpResponse<String> send(String path, HttpRequest.Builder request) throws Exception {
        request.uri(URI.create("http://127.0.0.1:" + ports[requests++ % ports.length] + path)).header("Accept", "text/html")
                .header("Cookie", cookies.entrySet().stream().map(Object::toString).collect(Collectors.joining("; ")));
        if (basic != null) {
            request.header("Authorization", "Basic " + Base64.getEncoder().encodeToString(basic.getBytes(StandardCharsets.UTF_8)));
        }
        HttpResponse<String> response = CLIENT.send(request.build(), HttpResponse.BodyHandlers.ofString());
        response.headers().allValues("Set-Cookie").stream().map(header -> HttpCookie.parse(header).get(0))
                .forEach(cookie -> cookies.put(cookie.getName(), cookie.getValue()));
        cookies.values().removeIf(String::isEmpty);
        return response;
    }
}
