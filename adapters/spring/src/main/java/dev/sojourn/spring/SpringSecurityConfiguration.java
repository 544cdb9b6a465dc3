package dev.sojourn.spring;

import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.annotation.web.configurers.AbstractHttpConfigurer;
import org.springframework.security.config.annotation.web.configurers.LogoutConfigurer;
import org.springframework.security.core.session.SessionRegistry;
import org.springframework.security.core.session.SessionRegistryImpl;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.authentication.rememberme.AbstractRememberMeServices;
import org.springframework.security.web.authentication.rememberme.RememberMeAuthenticationFilter;
import org.springframework.session.security.SpringSessionBackedSessionRegistry;

/** The beans for an application that has Spring Security. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = "org.springframework.security.web.SecurityFilterChain")
@Import({SpringSecurityBridge.class, RememberMeCookies.class})
class SpringSecurityConfiguration {

    /** Makes {@code maximumSessions} count the sessions of all instances. */
    @Bean
    @ConditionalOnMissingBean
    SessionRegistry sojournSessionRegistry(SojournSessionRepository repository) {
        return new SpringSessionBackedSessionRegistry<>(repository);
    }

    @Bean
    static BeanPostProcessor sojournSessionRegistryReplacer(ObjectProvider<SojournSessionRepository> repository) {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessAfterInitialization(Object bean, String name) {
                return bean.getClass() == SessionRegistryImpl.class ? EndingSessionRegistry.replacing(bean, repository::getObject) : bean;
            }
        };
    }

    /** Makes revocations reach remember-me cookies, and back-channel logouts reach Sojourn. */
    @Bean
    SmartInitializingSingleton sojournSecurityFilters(ObjectProvider<SecurityFilterChain> chains, RememberMeCookies cookies,
            SojournSessionRepository repository) {
        return () -> chains.stream().flatMap(chain -> chain.getFilters().stream()).forEach(filter -> {
            if (filter instanceof RememberMeAuthenticationFilter rememberMe
                    && rememberMe.getRememberMeServices() instanceof AbstractRememberMeServices services) {
                cookies.watch(services);
            } else if (filter.getClass().getName().equals(BackChannelLogout.FILTER)) {
                BackChannelLogout.addTo(filter, repository.store);
            }
        });
    }

    /** Tells Sojourn of a logout by Spring Security's filter or by {@code request.logout()}. */
    static final class Logout extends AbstractHttpConfigurer<Logout, HttpSecurity> {

        @Override
        @SuppressWarnings("unchecked")
        public void init(HttpSecurity http) {
            LogoutConfigurer<HttpSecurity> logout = http.getConfigurer(LogoutConfigurer.class);
            if (logout != null) {
                logout.addLogoutHandler((request, response, user) -> {
                    if (request.getAttribute(SessionRequest.ATTRIBUTE) instanceof SessionRequest session) {
                        session.logOut(request);
                    }
                });
            }
        }
    }
}
