package dev.sojourn.spring;

import java.util.Map;
import org.springframework.context.ApplicationContext;
import org.springframework.test.util.ReflectionTestUtils;

/** What the health indicator says. It is read by reflection, because Boot 3 and 4 have different classes for it. */
record Health(String status, Map<String, Object> details) {

    static Health of(ApplicationContext context) {
        Object health = ReflectionTestUtils.invokeMethod(context.getBean("sojournHealthIndicator"), "health");
        return new Health(ReflectionTestUtils.invokeGetterMethod(health, "status").toString(),
                StoredSession.object(ReflectionTestUtils.invokeGetterMethod(health, "details")));
    }
}
