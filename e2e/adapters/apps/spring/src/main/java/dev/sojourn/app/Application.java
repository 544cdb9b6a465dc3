package dev.sojourn.app;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.http.HttpStatus;
import org.springframework.security.authentication.LockedException;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.AuthenticationException;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.access.intercept.AuthorizationFilter;
import org.springframework.security.web.authentication.HttpStatusEntryPoint;
import org.springframework.security.web.authentication.logout.LogoutFilter;
import org.springframework.security.web.authentication.session.SessionAuthenticationException;
import org.springframework.security.web.authentication.switchuser.SwitchUserFilter;
import org.springframework.security.web.context.HttpSessionSecurityContextRepository;

/** Form login for anyone whose password is "secret". */
@SpringBootApplication(proxyBeanMethods = false)
public class Application {

    public static void main(String[] args) {
        SpringApplication.run(Application.class, args);
    }

    @Bean
    SecurityFilterChain security(HttpSecurity http, Environment environment, UserDetailsService users) throws Exception {
        return http
                .csrf(csrf -> csrf.disable())
                .requestCache(cache -> cache.disable())
                .addFilterBefore(new HoldFilter(environment.getProperty("HOLD_URL")), LogoutFilter.class)
                .addFilterAfter(impersonation(users), AuthorizationFilter.class)
                .authorizeHttpRequests(requests -> requests
                        .requestMatchers("/private", "/change-id", "/devices", "/logout-others", "/logout-everywhere").authenticated()
                        .requestMatchers("/impersonate", "/socket").authenticated()
                        .anyRequest().permitAll())
                .exceptionHandling(errors -> errors.authenticationEntryPoint(new HttpStatusEntryPoint(HttpStatus.UNAUTHORIZED)))
                .formLogin(login -> login
                        .successHandler((request, response, user) -> {
                            if (request.getParameter("seconds") != null) {
                                request.getSession().setMaxInactiveInterval(Integer.parseInt(request.getParameter("seconds")));
                            }
                            Pages.finish(request, response);
                        })
                        .failureHandler((request, response, failure) -> response.setStatus(statusOf(failure))))
                .rememberMe(remember -> remember.key("for tests only").rememberMeParameter("remember").rememberMeCookieName("remember"))
                .logout(logout -> logout.logoutSuccessHandler((request, response, user) -> Pages.finish(request, response)))
                .build();
    }

    private static SwitchUserFilter impersonation(UserDetailsService users) {
        SwitchUserFilter filter = new SwitchUserFilter();
        filter.setUserDetailsService(users);
        filter.setSwitchUserUrl("/impersonate");
        filter.setExitUserUrl("/stop-impersonating");
        filter.setSecurityContextRepository(new HttpSessionSecurityContextRepository());
        filter.setSuccessHandler((request, response, user) -> response.setStatus(204));
        filter.setFailureHandler((request, response, failure) -> response.setStatus(statusOf(failure)));
        return filter;
    }

    private static int statusOf(AuthenticationException failure) {
        return failure instanceof LockedException ? 403 : failure instanceof SessionAuthenticationException ? 409 : 401;
    }

    @Bean
    UserDetailsService users() {
        return name -> User.withUsername(name).password("{noop}secret").roles("USER").build();
    }
}
