package dev.sojourn.spring;

import java.net.URI;
import java.net.URISyntaxException;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.boot.convert.DurationUnit;
import org.springframework.session.SaveMode;
import org.springframework.util.StringUtils;

/**
 * The settings under {@code sojourn}.
 *
 * @param enabled whether sessions are kept in Sojourn
 * @param url the address of Sojourn's API
 * @param apiKey the API key
 * @param apiKeyFile a file that holds the API key, and is read again when it changes
 * @param sslBundle the SSL bundle to use for an https address
 * @param timeout how long a call may take, with its retries
 * @param policy the policy of new sessions
 * @param namespace the prefix of this application's attributes
 * @param sharedLogin whether to accept a login that another application in the realm has made
 * @param passivePaths Ant patterns for the paths whose requests do not keep a session alive
 * @param allowedClasses patterns of an ObjectInputFilter, which come before the default serializer's list of unsafe classes
 * @param saveMode which attributes are checked for a change: those that were set, or also those that were read
 * @param events Spring's session events
 * @param moveOver the step of a move from Spring Session on Redis
 * @param moveOverRate how many sessions an instance imports in a second, in the background
 */
@ConfigurationProperties("sojourn")
public record SojournProperties(
        @DefaultValue("true") boolean enabled,
        @Nullable String url,
        @Nullable String apiKey,
        @Nullable String apiKeyFile,
        @Nullable String sslBundle,
        @DefaultValue("5s") @DurationUnit(ChronoUnit.SECONDS) Duration timeout,
        @DefaultValue("default") String policy,
        @DefaultValue("spring") String namespace,
        @DefaultValue("false") boolean sharedLogin,
        @DefaultValue List<String> passivePaths,
        @DefaultValue List<String> allowedClasses,
        @Nullable SaveMode saveMode,
        @DefaultValue Events events,
        @DefaultValue("none") MoveOver moveOver,
        @DefaultValue("200") int moveOverRate) {

    /** The form of the name of a policy, a subscription or an authentication method. */
    static final String NAME = "[A-Za-z0-9][\\w.-]{0,62}";

    /**
     * The settings under {@code sojourn.events}.
     *
     * @param enabled whether to subscribe; by default, only if the application has a listener
     * @param subscription the subscription that the application's instances share
     * @param retryFor how long an event comes again while a listener throws on it
     */
    public record Events(@Nullable Boolean enabled, @Nullable String subscription,
            @DefaultValue("5m") @DurationUnit(ChronoUnit.SECONDS) Duration retryFor) {
    }

    /** The steps of a move from Spring Session on Redis. */
    public enum MoveOver {
        /** Redis is not consulted. */
        NONE,
        /** Spring Session serves every request, and the log reports the sessions that an import could not store. */
        DRY_RUN,
        /** Sessions stay in Spring Session, and those that another instance has imported are served from Sojourn. */
        STANDBY,
        /** Sessions are imported on sight and in the background. */
        IMPORT
    }

    /** Stops the start-up if a setting is missing or unusable. */
    void check() {
        require(StringUtils.hasText(url), "Set sojourn.url to the address of Sojourn's API, such as http://localhost:8080.");
        require(StringUtils.hasText(apiKey) || StringUtils.hasText(apiKeyFile),
                "Set sojourn.api-key to an API key, or sojourn.api-key-file to a file that holds one.");
        require(!StringUtils.hasText(apiKey) || !StringUtils.hasText(apiKeyFile),
                "Set only one of sojourn.api-key and sojourn.api-key-file.");
        require(apiKey == null || !apiKey.startsWith("${"), "Set the variable that sojourn.api-key refers to.");
        require(timeout.toMillis() > 0, "Set sojourn.timeout to a positive duration, such as 5s.");
        require(policy.matches(NAME), "Set sojourn.policy to the name of a policy.");
        require(namespace.matches("[\\w.-]+"), "Use only letters, digits, dots, dashes and underscores in sojourn.namespace.");
        require(passivePaths.stream().allMatch(path -> path.startsWith("/")),
                "Begin each of sojourn.passive-paths with a slash, as in /poll/**.");
        require(events.subscription() == null || events.subscription().matches(NAME),
                "Use up to 63 letters, digits, dots, dashes and underscores in sojourn.events.subscription.");
        require(moveOverRate > 0, "Set sojourn.move-over-rate to a positive number.");
    }

    /** Returns the API's address. An error does not repeat the setting, which could hold a password. */
    URI address() {
        String remedy = "Set sojourn.url to an http:// or https:// address without a password or a query.";
        try {
            URI address = new URI(String.valueOf(url).strip().replaceAll("/+$", ""));
            require(String.valueOf(address.getScheme()).matches("(?i)https?") && address.getRawAuthority() != null
                    && !address.getRawAuthority().contains("@") && address.getRawQuery() == null, remedy);
            return address;
        } catch (URISyntaxException malformed) {
            throw new SettingException(remedy);
        }
    }

    private static void require(boolean holds, String remedy) {
        if (!holds) {
            throw new SettingException(remedy);
        }
    }

    /** Leaves out the API key. */
    @Override
    public String toString() {
        return "SojournProperties[policy=" + policy + ", namespace=" + namespace + "]";
    }
}
