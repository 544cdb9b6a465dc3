package dev.sojourn.spring;

import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Collections;
import java.util.Comparator;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.util.NumberUtils;

/** Turns the application's attributes into Sojourn's: a name in the namespace, and a JSON value. */
record AttributeCodec(String namespace, AttributeSerializer serializer) {

    /**
     * A hidden attribute: when Spring's session began, in milliseconds. A Sojourn session has it if it continues
     * another, after a login, a change of id or an import.
     */
    static final String BEGAN_AT = "sojourn.beganAt";
    /** A hidden attribute: the id in Spring Session, stored once that id is no longer a credential. Unmasking values needs it. */
    static final String OLD_ID = "sojourn.oldId";
    /** The most that a session's attributes may take as JSON. */
    static final int MAX_BYTES = 64 * 1024;

    private static final String TYPE = "@type";
    private static final String VALUE = "value";
    private static final Map<String, Class<? extends Number>> NUMBERS = Map.of("Long", Long.class, "Short", Short.class, "Byte", Byte.class,
            "Double", Double.class, "Float", Float.class, "BigDecimal", BigDecimal.class, "BigInteger", BigInteger.class);

    /** A value that comes from Spring Session's store, and needs no decoding. */
    record Decoded(Object value) {
    }

    static AttributeCodec of(SojournProperties properties, ApplicationContext context) {
        return new AttributeCodec(properties.namespace(), context.getBeanProvider(AttributeSerializer.class)
                .getIfAvailable(() -> new FilteredJavaSerializer(properties.allowedClasses(), context.getClassLoader())));
    }

    String key(String name) {
        return namespace + ":" + name;
    }

    /** Returns the application's name for a key, or null if the key is hidden or another application's. */
    @Nullable String name(String key) {
        String name = key.startsWith(key("")) ? key.substring(key("").length()) : null;
        return BEGAN_AT.equals(name) || OLD_ID.equals(name) ? null : name;
    }

    /** A number that JSON would give back as another class, such as a small Long, is stored with its class's name. */
    Object encode(String name, Object value, TokenMask mask) {
        boolean survivesJson = value instanceof Boolean || value instanceof Integer
                || value instanceof String text && StandardCharsets.UTF_8.newEncoder().canEncode(text)
                || value instanceof Double real && Double.isFinite(real)
                || value instanceof Long integer && integer != integer.intValue();
        if (survivesJson) {
            return value;
        }
        if (NUMBERS.containsValue(value.getClass())) {
            boolean fitsInt = value instanceof Long || value instanceof Short || value instanceof Byte;
            return Map.of(TYPE, value.getClass().getSimpleName(), VALUE, fitsInt ? ((Number) value).intValue() : value.toString());
        }
        try {
            mask.stripSavedRequest(value);
            byte[] masked = editAsText(serializer.serialize(value), mask::hide);
            return Map.of(TYPE, "serialized", VALUE, Base64.getEncoder().encodeToString(masked));
        } catch (IOException | RuntimeException | StackOverflowError failure) {
            throw new SessionAttributeException(name, "cannot be serialised: " + failure, failure);
        }
    }

    /** A value that cannot be read, as after a change to its class, counts as absent. An error would fail every request of its user. */
    @Nullable Object decode(String name, @Nullable Object json, TokenMask mask) {
        if (json instanceof Decoded decoded) {
            return decoded.value();
        }
        if (!(json instanceof Map<?, ?> typed && typed.get(TYPE) instanceof String type)) {
            return json instanceof String text ? mask.restore(text) : json;
        }
        String text = String.valueOf(typed.get(VALUE));
        try {
            if ("serialized".equals(type)) {
                return serializer.deserialize(editAsText(Base64.getDecoder().decode(text), mask::restore));
            }
            return NUMBERS.containsKey(type) ? NumberUtils.parseNumber(text, NUMBERS.get(type)) : json;
        } catch (IOException | RuntimeException | LinkageError | StackOverflowError failure) {
            LogFactory.getLog(AttributeCodec.class)
                    .warn(new SessionAttributeException(name, "cannot be read, and counts as absent: " + failure, null).getMessage());
            return null;
        }
    }

    private static byte[] editAsText(byte[] bytes, UnaryOperator<String> edit) {
        return edit.apply(new String(bytes, StandardCharsets.ISO_8859_1)).getBytes(StandardCharsets.ISO_8859_1);
    }

    static int sizeOf(@Nullable Object json) {
        return ApiClient.toJson(Collections.singletonList(json)).length - "[]".length();
    }

    /** Returns an exception that names the largest of the attributes. */
    static SessionAttributeException tooLarge(Map<String, ?> attributes) {
        String key = attributes.keySet().stream().max(Comparator.comparingInt(each -> sizeOf(attributes.get(each)))).orElse("");
        return new SessionAttributeException(key.substring(key.indexOf(':') + 1),
                "does not fit: a session holds 64 KiB in 256 attributes.", null);
    }
}
