package dev.sojourn.spring;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/** The API key: a fixed one, or the content of a file that may change. */
final class ApiKey {

    private static final long REREAD_NANOS = TimeUnit.SECONDS.toNanos(5);

    private final @Nullable Path file;
    private volatile String value;
    private volatile long readAt = System.nanoTime();

    ApiKey(SojournProperties properties) {
        file = StringUtils.hasText(properties.apiKeyFile()) ? Path.of(properties.apiKeyFile().strip()) : null;
        value = file == null ? clean(String.valueOf(properties.apiKey()), "sojourn.api-key") : read(file);
    }

    String get() {
        return file != null && System.nanoTime() - readAt > REREAD_NANOS ? reread() : value;
    }

    /** Reads the file again. While it is missing or empty, as in the middle of a change, the last key stays. */
    String reread() {
        if (file != null) {
            readAt = System.nanoTime();
            try {
                value = read(file);
            } catch (SettingException unusable) {
                LogFactory.getLog(ApiKey.class).warn(unusable.getMessage() + " The last key stays in use.");
            }
        }
        return value;
    }

    private static String read(Path file) {
        try {
            return clean(Files.readString(file), "The file " + file + " of sojourn.api-key-file");
        } catch (IOException unreadable) {
            throw new SettingException("The file " + file + " of sojourn.api-key-file cannot be read as UTF-8 text ("
                    + unreadable.getClass().getSimpleName() + ").");
        }
    }

    private static String clean(String text, String source) {
        String key = text.replace("\uFEFF", "").strip();
        if (!key.matches("[!-~]+")) {
            throw new SettingException(source + " must hold one API key, in printable ASCII without spaces.");
        }
        return key;
    }
}
