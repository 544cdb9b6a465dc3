package dev.sojourn.spring;

import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.springframework.util.ReflectionUtils;

/**
 * Keeps a browser's tokens out of stored values, where Sojourn cannot see them. A token is replaced by its digest, so
 * only a request that has the token can restore it. The digest is as long as the token, so a serialized value stays valid.
 */
record TokenMask(List<String> secrets) {

    private static final String SAVED_REQUESTS = "org.springframework.security.web.savedrequest";
    private static final List<String> CREDENTIALS = List.of("Cookie", "Authorization", "X-Auth-Token", "Authentication-Info");

    String hide(String text) {
        return secrets.stream().filter(text::contains).reduce(text, (hidden, secret) -> hidden.replace(secret, placeholder(secret)));
    }

    String restore(String text) {
        return secrets.stream().reduce(text, (restored, secret) -> restored.replace(placeholder(secret), secret));
    }

    /**
     * Takes credentials out of Spring Security's saved request, in place, and leaves other values alone. A replay has the
     * cookies of its own request. This sets fields, since there are no setters.
     */
    @SuppressWarnings("unchecked")
    void stripSavedRequest(Object value) {
        ReflectionUtils.doWithFields(value.getClass(), field -> {
            field.setAccessible(true);
            Object content = field.get(value);
            if (content instanceof String text) {
                field.set(value, erase(text));
            } else if ("cookies".equals(field.getName())) {
                field.set(value, new ArrayList<>());
            } else if ("headers".equals(field.getName())) {
                Map<String, List<String>> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
                ((Map<String, List<String>>) content).forEach((name, texts) ->
                        headers.put(name, new ArrayList<>(texts.stream().map(this::erase).toList())));
                CREDENTIALS.forEach(headers::remove);
                field.set(value, headers);
            } else if ("parameters".equals(field.getName())) {
                Map<String, String[]> parameters = new TreeMap<>((Map<String, String[]>) content);
                parameters.replaceAll((name, texts) -> Stream.of(texts).map(this::erase).toArray(String[]::new));
                field.set(value, parameters);
            }
        }, field -> SAVED_REQUESTS.equals(field.getDeclaringClass().getPackageName()) && !Modifier.isStatic(field.getModifiers()));
    }

    private String erase(String text) {
        return secrets.stream().reduce(text.replaceAll("(?i);jsessionid=[^/?#;]*", ""), (erased, secret) -> erased.replace(secret, ""));
    }

    private static String placeholder(String secret) {
        String digest = sha256Hex("sojourn-mask:" + secret);
        return digest.repeat(secret.length() / digest.length() + 1).substring(0, secret.length());
    }

    static String sha256Hex(String text) {
        try {
            return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(StandardCharsets.UTF_8)));
        } catch (NoSuchAlgorithmException impossible) {
            throw new IllegalStateException(impossible);
        }
    }
}
