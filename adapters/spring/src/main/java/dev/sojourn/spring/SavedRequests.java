package dev.sojourn.spring;

import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.springframework.util.ReflectionUtils;

/** Takes credentials out of Spring Security's saved requests. A replay needs none: it has the cookies of its own request. */
final class SavedRequests {

    private static final String PACKAGE = "org.springframework.security.web.savedrequest";
    private static final List<String> CREDENTIALS = List.of("Cookie", "Authorization", "X-Auth-Token", "Authentication-Info");

    private SavedRequests() {
    }

    /** Changes a saved request in place, and leaves other values alone. It sets fields, since there are no setters. */
    @SuppressWarnings("unchecked")
    static void stripCredentials(Object value, TokenMask mask) {
        ReflectionUtils.doWithFields(value.getClass(), field -> {
            field.setAccessible(true);
            Object content = field.get(value);
            if (content instanceof String text) {
                field.set(value, erase(text, mask));
            } else if ("cookies".equals(field.getName())) {
                field.set(value, new ArrayList<>());
            } else if ("headers".equals(field.getName())) {
                Map<String, List<String>> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
                ((Map<String, List<String>>) content).forEach((name, texts) ->
                        headers.put(name, new ArrayList<>(texts.stream().map(text -> erase(text, mask)).toList())));
                CREDENTIALS.forEach(headers::remove);
                field.set(value, headers);
            } else if ("parameters".equals(field.getName())) {
                Map<String, String[]> parameters = new TreeMap<>((Map<String, String[]>) content);
                parameters.replaceAll((name, texts) -> Stream.of(texts).map(mask::erase).toArray(String[]::new));
                field.set(value, parameters);
            }
        }, field -> PACKAGE.equals(field.getDeclaringClass().getPackageName()) && !Modifier.isStatic(field.getModifiers()));
    }

    private static String erase(String text, TokenMask mask) {
        return mask.erase(text.replaceAll("(?i);jsessionid=[^/?#;]*", ""));
    }
}
