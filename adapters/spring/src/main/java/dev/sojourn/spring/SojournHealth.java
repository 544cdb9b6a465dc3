package dev.sojourn.spring;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.BiFunction;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationContext;
import org.springframework.session.security.web.authentication.SpringSessionRememberMeServices;
import org.springframework.util.ClassUtils;

/** Checks, at start-up and for the health indicator, that Sojourn is reachable and its policy allows the application's timeout. */
record SojournHealth(SojournSessionRepository repository, RemoteStore remote, ApplicationContext context)
        implements SmartInitializingSingleton {

    private static final String REMEMBER_ME = "org.springframework.security.web.authentication.RememberMeServices";

    /** The application starts in any case: Sojourn, or the policy, may arrive later. */
    @Override
    public void afterSingletonsInstantiated() {
        Log log = LogFactory.getLog(SojournHealth.class);
        try {
            String warning = remote.checkTimeout(longestTimeoutSeconds());
            if (warning != null) {
                log.warn(warning);
            }
        } catch (SojournUnavailableException failure) {
            if (failure.refused) {
                log.error("No session can be made. " + failure.getMessage());
            } else {
                log.warn("The session timeout could not be checked against the policy. " + failure.getMessage());
            }
        }
    }

    /** Reads a token that does not exist, which tests the API, the key and Redis. */
    <H> H check(BiFunction<String, Map<String, Object>, H> health) {
        Map<String, Object> details = new HashMap<>();
        if (repository.store instanceof MovingStore moving) {
            details.put("moveOver", moving instanceof StandbyStore ? "standby" : moving.finished ? "finished" : "importing");
        }
        try {
            remote.read(List.of("health-" + UUID.randomUUID()), false);
            details.compute("warning", (name, absent) -> remote.checkTimeout(longestTimeoutSeconds()));
            return health.apply("UP", details);
        } catch (SojournUnavailableException failure) {
            details.put("error", failure.getMessage());
            return health.apply("DOWN", details);
        }
    }

    /** Spring Session's "remember me" gives a session a longer timeout, for which it has no getter. */
    private int longestTimeoutSeconds() {
        int seconds = SessionSettings.seconds(repository.settings.defaultInterval());
        if (ClassUtils.isPresent(REMEMBER_ME, context.getClassLoader())) {
            for (Object services : context.getBeansOfType(SpringSessionRememberMeServices.class).values()) {
                seconds = Math.max(seconds, (Integer) new DirectFieldAccessor(services).getPropertyValue("validitySeconds"));
            }
        }
        return seconds;
    }
}
