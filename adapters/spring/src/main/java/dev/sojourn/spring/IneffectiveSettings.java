package dev.sojourn.spring;

import java.util.List;
import org.apache.commons.logging.LogFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.context.properties.bind.BindException;
import org.springframework.boot.context.properties.bind.BindHandler;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.bind.UnboundConfigurationPropertiesException;
import org.springframework.boot.context.properties.bind.handler.NoUnboundElementsBindHandler;
import org.springframework.boot.context.properties.source.UnboundElementsSourceFilter;
import org.springframework.context.ApplicationContext;
import org.springframework.session.FlushMode;
import org.springframework.session.SessionIdGenerator;
import org.springframework.session.config.SessionRepositoryCustomizer;
import org.springframework.util.StringUtils;

/** Names the settings and beans that have no effect, once, at start-up. */
record IneffectiveSettings(SojournProperties properties, SojournSessionRepository repository, ApplicationContext context)
        implements SmartInitializingSingleton {

    @Override
    public void afterSingletonsInstantiated() {
        BootSettings boot = new BootSettings(context);
        unknownNames(boot.binder()).forEach(name -> warnIf(true, name + " has no effect: the starter has no such setting."));
        warnIf(properties.sharedLogin() && repository.settings.security().userLookup() == null,
                "sojourn.shared-login logs nobody in. It needs Spring Security, "
                        + "with an AuthenticationLoader bean or exactly one UserDetailsService bean.");
        warnIf(StringUtils.hasText(properties.sslBundle()) && "http".equalsIgnoreCase(properties.address().getScheme()),
                "sojourn.ssl-bundle has no effect, because sojourn.url is not an https address.");
        warnIf(!properties.allowedClasses().isEmpty() && hasBean(AttributeSerializer.class),
                "sojourn.allowed-classes has no effect, because the application has its own serializer.");
        warnIf(properties.events().subscription() != null && Boolean.FALSE.equals(properties.events().enabled()),
                "sojourn.events.subscription has no effect, because sojourn.events.enabled is false.");

        boolean onlySojourn = properties.moveOver() == SojournProperties.MoveOver.NONE;
        warnIf(onlySojourn && boot.binder().bind("sojourn.move-over-rate", String.class).isBound(),
                "sojourn.move-over-rate has no effect without sojourn.move-over.");
        FlushMode flushMode = boot.declared("flushMode", FlushMode.class)
                .orElseGet(() -> boot.ofRedisSessions("flush-mode", FlushMode.class, FlushMode.ON_SAVE));
        warnIf(flushMode == FlushMode.IMMEDIATE, "flush-mode=immediate has no effect: a session is saved before its response begins.");
        warnIf(boot.timeoutSetting().isPresent() && !boot.timeout().equals(repository.settings.defaultInterval()),
                "Boot's session timeout has no effect, because @EnableRedisHttpSession or its like has its own. "
                        + "Remove the annotation, or set its maxInactiveIntervalInSeconds.");
        warnIf(onlySojourn && hasBean(SessionIdGenerator.class), "A SessionIdGenerator bean has no effect: Sojourn makes the ids.");
        warnIf(onlySojourn && hasBean(SessionRepositoryCustomizer.class) && boot.declaredTimeout().isEmpty(),
                "A SessionRepositoryCustomizer bean has no effect. For the timeout, set spring.session.timeout.");
    }

    /** The environment is left out, because Kubernetes and Sojourn's other programs use variables with the same prefix. */
    private static List<String> unknownNames(Binder binder) {
        try {
            binder.bind("sojourn", Bindable.of(SojournProperties.class),
                    new NoUnboundElementsBindHandler(BindHandler.DEFAULT, new UnboundElementsSourceFilter()));
        } catch (BindException failure) {
            if (failure.getCause() instanceof UnboundConfigurationPropertiesException unbound) {
                return unbound.getUnboundProperties().stream().map(property -> property.getName().toString()).toList();
            }
        }
        return List.of();
    }

    private boolean hasBean(Class<?> type) {
        return context.getBeanNamesForType(type).length > 0;
    }

    private static void warnIf(boolean holds, String warning) {
        if (holds) {
            LogFactory.getLog(IneffectiveSettings.class).warn(warning);
        }
    }
}
