package dev.sojourn.spring;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.SpringApplication;
import org.springframework.util.FileSystemUtils;

/** The {@code sojourn dev} of a JVM's tests. It starts on first use, on a free port, and ends with the JVM. */
final class DevServer {

    private static final Duration TIMEOUT = Duration.ofSeconds(60);
    private static final Pattern ADDRESS = Pattern.compile("curl (http://\\S+)/v1/");

    private static @Nullable String url;

    private DevServer() {
    }

    /** Returns the name of a program that is needed and not installed, or null. A wrong SOJOURN_BINARY is an error instead. */
    static @Nullable String missingProgram() {
        if (System.getenv("SOJOURN_BINARY") == null && !isOnPath("sojourn")) {
            return "sojourn";
        }
        return isOnPath("redis-server") || isOnPath("valkey-server") ? null : "redis-server";
    }

    private static boolean isOnPath(String program) {
        return Stream.of(System.getenv().getOrDefault("PATH", "").split(File.pathSeparator))
                .anyMatch(directory -> new File(directory, program).isFile() && new File(directory, program).canExecute());
    }

    static synchronized String url() {
        try {
            if (url == null) {
                url = start();
            }
            return url;
        } catch (IOException | InterruptedException failure) {
            throw new IllegalStateException("sojourn dev did not start. Put sojourn on the PATH or in SOJOURN_BINARY, "
                    + "and redis-server on the PATH. " + failure.getMessage(), failure);
        }
    }

    private static String start() throws IOException, InterruptedException {
        Path directory = Files.createTempDirectory("sojourn-test");
        Path log = directory.resolve("log");
        ProcessBuilder builder = new ProcessBuilder(System.getenv().getOrDefault("SOJOURN_BINARY", "sojourn"), "dev",
                "--data-dir", directory.toString(), "--listen", "127.0.0.1:0", "--ops-listen", "127.0.0.1:0")
                .redirectErrorStream(true).redirectOutput(log.toFile());
        builder.environment().keySet().removeIf(name -> name.startsWith("SOJOURN_")); // they could name a real Redis
        Process process = builder.start();
        // Boot runs these after it has closed the contexts, which use the server until then.
        SpringApplication.getShutdownHandlers().add(() -> {
            process.destroy();
            process.onExit().completeOnTimeout(process, TIMEOUT.toSeconds(), TimeUnit.SECONDS).join();
            FileSystemUtils.deleteRecursively(directory.toFile());
        });
        Instant deadline = Instant.now().plus(TIMEOUT);
        while (!process.waitFor(20, TimeUnit.MILLISECONDS) && Instant.now().isBefore(deadline)) {
            Matcher address = ADDRESS.matcher(Files.readString(log));
            if (address.find()) {
                return address.group(1);
            }
        }
        throw new IOException(Files.readString(log));
    }
}
