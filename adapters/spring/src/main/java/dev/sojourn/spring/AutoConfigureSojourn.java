package dev.sojourn.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.test.context.ContextCustomizerFactories;

/** Gives a Spring test a session store of its own, whatever the application's settings under {@code sojourn} say. */
@Target(ElementType.TYPE)
@Retention(RetentionPolicy.RUNTIME)
@Documented
@Inherited
@ContextCustomizerFactories(TestStoreCustomizer.Factory.class)
public @interface AutoConfigureSojourn {

    Store value() default Store.AUTO;

    /** Where a test's sessions are kept. */
    enum Store {
        /** In Sojourn if its programs are installed, and otherwise in memory. */
        AUTO,
        /** In {@code sojourn dev}, which all tests of the JVM share. The test fails if it cannot start. */
        SOJOURN,
        /** In a Spring Session store in memory, without Sojourn's policies, events, devices or second factors. */
        MEMORY
    }
}
