package dev.sojourn.spring;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.session.Session;

/**
 * The attributes of a Spring Session entry, split into those that Sojourn can store and the rest.
 *
 * @param encoded the attributes to import
 * @param leftBehind for each other attribute, a sentence that names it and says why
 */
record MovedAttributes(Map<String, Object> encoded, List<String> leftBehind) {

    private static final int MAX_KEYS = 256;

    /** Takes the login first and then the smallest values, so that as many as possible fit. */
    static MovedAttributes of(Session session, AttributeCodec codec, TokenMask mask) {
        List<String> leftBehind = new ArrayList<>();
        Map<String, Object> candidates = new HashMap<>();
        for (String name : session.getAttributeNames()) {
            Object value = session.getAttribute(name);
            try {
                candidates.put(name, codec.encode(name, value instanceof String text ? mask.hide(text) : value, mask));
            } catch (SessionAttributeException failure) {
                leftBehind.add(failure.getMessage());
            }
        }
        Map<String, Object> encoded = new HashMap<>(Map.of(codec.key(AttributeCodec.BEGAN_AT), session.getCreationTime().toEpochMilli()));
        Map<String, Integer> sizes = new HashMap<>();
        candidates.forEach((name, json) -> sizes.put(name, AttributeCodec.sizeOf(Map.of(codec.key(name), json)) - "}".length()));
        Comparator<String> loginFirst = Comparator.comparing(name -> !SessionSettings.CONTEXT.equals(name)
                && !SessionSettings.PRINCIPAL.equals(name));
        int bytes = AttributeCodec.sizeOf(encoded);
        for (String name : candidates.keySet().stream().sorted(loginFirst.thenComparing(sizes::get)).toList()) {
            if (bytes + sizes.get(name) <= AttributeCodec.MAX_BYTES && encoded.size() < MAX_KEYS) {
                bytes += sizes.get(name);
                encoded.put(codec.key(name), candidates.get(name));
            } else {
                leftBehind.add(AttributeCodec.tooLarge(Map.of(codec.key(name), "")).getMessage());
            }
        }
        return new MovedAttributes(encoded, leftBehind);
    }
}
