package dev.sojourn.spring;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ConfigurableObjectInputStream;

/** Java serialization, for allowed classes only. Whoever can write a session must not be able to load any class. */
final class FilteredJavaSerializer implements AttributeSerializer {

    /** Values and collections, and what Spring MVC and Spring Security keep in a session. */
    private static final List<String> ALWAYS_ALLOWED = List.of(
            "java.lang.*", "java.math.*", "java.time.**", "java.util.*", "java.util.concurrent.**",
            "java.net.URI", "java.net.URL", "java.sql.Date", "java.sql.Time", "java.sql.Timestamp", "sun.util.calendar.ZoneInfo",
            "jakarta.servlet.http.Cookie", "com.nimbusds.**", "org.springframework.security.**",
            "org.springframework.util.*", "org.springframework.validation.*", "org.springframework.http.*",
            "org.springframework.context.support.DefaultMessageSourceResolvable", "org.springframework.web.servlet.FlashMap");
    private static final String LIMITS = "maxdepth=100;maxarray=1000000;maxrefs=100000;";

    private final ObjectInputFilter filter;
    private final ClassLoader classLoader;

    /** The patterns come before the built-in ones, so one that begins with "!" can forbid any class. */
    FilteredJavaSerializer(List<String> patterns, ClassLoader classLoader) {
        try {
            this.filter = ObjectInputFilter.Config.createFilter(
                    LIMITS + String.join(";", patterns) + ";" + String.join(";", ALWAYS_ALLOWED) + ";!*");
        } catch (IllegalArgumentException malformed) {
            throw new SettingException("Correct sojourn.allowed-classes: " + malformed.getMessage() + ".");
        }
        this.classLoader = classLoader;
    }

    /** Checks classes here too, so that the request which stores a value fails, and not each one that reads it. */
    @Override
    public byte[] serialize(Object value) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes) {
            @Override
            protected void annotateClass(Class<?> type) {
                if (filter.checkInput(new ClassCheck(type, -1, 0, 0, 0)) == ObjectInputFilter.Status.REJECTED) {
                    throw new IllegalArgumentException(type.getTypeName() + "; add it to sojourn.allowed-classes");
                }
            }
        }) {
            out.writeObject(value);
        }
        return bytes.toByteArray();
    }

    @Override
    public @Nullable Object deserialize(byte[] bytes) throws IOException {
        try (ObjectInputStream in = new ConfigurableObjectInputStream(new ByteArrayInputStream(bytes), classLoader)) {
            in.setObjectInputFilter(filter);
            return in.readObject();
        } catch (ClassNotFoundException missing) {
            throw new IOException(missing);
        }
    }

    private record ClassCheck(Class<?> serialClass, long arrayLength, long depth, long references, long streamBytes)
            implements ObjectInputFilter.FilterInfo {
    }
}
