package dev.sojourn.spring;

import java.util.List;
import java.util.Map;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.test.context.ContextConfigurationAttributes;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.ContextCustomizerFactory;
import org.springframework.test.context.MergedContextConfiguration;
import org.springframework.test.context.TestContextAnnotationUtils;

/** Applies {@link AutoConfigureSojourn}. Spring shares a context between tests whose customizers are equal. */
record TestStoreCustomizer(AutoConfigureSojourn.Store store) implements ContextCustomizer {

    @Override
    public void customizeContext(ConfigurableApplicationContext context, MergedContextConfiguration configuration) {
        String missing = DevServer.missingProgram();
        Map<String, Object> settings;
        if (store == AutoConfigureSojourn.Store.SOJOURN || store == AutoConfigureSojourn.Store.AUTO && missing == null) {
            settings = Map.of("sojourn.enabled", true, "sojourn.url", DevServer.url(), "sojourn.api-key", "dev", "sojourn.api-key-file", "",
                    "sojourn.ssl-bundle", "", "sojourn.policy", "default", "sojourn.move-over", "none");
        } else {
            if (store == AutoConfigureSojourn.Store.AUTO) {
                LogFactory.getLog(getClass()).warn("This test keeps its sessions in memory, because " + missing + " is not installed.");
            }
            settings = Map.of("sojourn.enabled", false, MemorySessionsAutoConfiguration.SETTING, true);
        }
        context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("sojournTest", settings));
    }

    static final class Factory implements ContextCustomizerFactory {

        @Override
        public @Nullable ContextCustomizer createContextCustomizer(Class<?> test, List<ContextConfigurationAttributes> attributes) {
            AutoConfigureSojourn annotation = TestContextAnnotationUtils.findMergedAnnotation(test, AutoConfigureSojourn.class);
            return annotation == null ? null : new TestStoreCustomizer(annotation.value());
        }
    }
}
