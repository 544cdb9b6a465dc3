package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.security.Principal;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextImpl;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.provisioning.InMemoryUserDetailsManager;

/** The starter shows a user only for its own readable login, or for another application's if it was told to. */
class WhoIsLoggedInTest {

    private static final class Customer implements Serializable, Principal {

        private final String name;

        Customer(String name) {
            this.name = name;
        }

        @Override
        public String getName() {
            return name;
        }
    }

    private static final UserDetailsService EVERYONE = name -> User.withUsername(name).password("-").roles("ADMIN").build();

    private final String user = Servers.newUser();
    private final WebApplicationContextRunner admin = Servers.application().withBean("users", UserDetailsService.class, () -> EVERYONE);
    private final WebApplicationContextRunner sharing = admin.withPropertyValues("sojourn.shared-login=true");

    /** Returns the authorities of the request's user, or null if nobody is logged in. Every view of the user must agree. */
    private static Set<String> authorities(ApplicationContext application, String token) throws Exception {
        AtomicReference<Set<String>> found = new AtomicReference<>();
        Servers.serve(application, token, Servers.page(request -> {
            SecurityContext context = (SecurityContext) request.getSession().getAttribute(SessionSettings.CONTEXT);
            assertThat(request.getSession().getAttribute(SessionSettings.PRINCIPAL) == null).isEqualTo(context == null);
            assertThat(application.getBean(SojournDevices.class).list(request).isEmpty()).isEqualTo(context == null);
            found.set(context == null ? null : AuthorityUtils.authorityListToSet(context.getAuthentication().getAuthorities()));
        }));
        return found.get();
    }

    @Test
    void anotherNamespacesLoginCountsOnlyWithSharedLogin() {
        Servers.application().withPropertyValues("sojourn.namespace=shop").run(shop -> {
            String token = Servers.logIn(shop, user);

            admin.run(context -> {
                assertThat(authorities(context, token)).isNull();
                Servers.serve(context, token, Servers.page(context.getBean(SojournDevices.class)::logOutEverywhere));
            });
            assertThat(authorities(shop, token)).isEmpty();
            sharing.run(context -> assertThat(authorities(context, token)).containsExactly("ROLE_ADMIN"));
        });
    }

    @Test
    void aLoginWhosePrincipalClassHasChangedIsNotMadeUp() {
        sharing.withPropertyValues("sojourn.allowed-classes=dev.sojourn.**").run(context -> {
            SecurityContext halfway = new SecurityContextImpl(UsernamePasswordAuthenticationToken.authenticated(
                    new Customer(user), null, AuthorityUtils.createAuthorityList("ROLE_PRE_2FA")));
            String token = Servers.tokenAfter(context, null, r -> r.getSession().setAttribute(SessionSettings.CONTEXT, halfway));
            assertThat(authorities(context, token)).containsExactly("ROLE_PRE_2FA");

            // A class with one more field has another serialVersionUID, which follows its name in the stream.
            String key = "spring:" + SessionSettings.CONTEXT;
            Map<String, Object> stored = StoredSession.object(Servers.peek(token).attributes().get(key));
            byte[] bytes = Base64.getDecoder().decode((String) stored.get("value"));
            bytes[new String(bytes, StandardCharsets.ISO_8859_1).indexOf(Customer.class.getName()) + Customer.class.getName().length()]++;
            Map<String, Object> changed = Map.of(key, Map.of("@type", "serialized", "value", Base64.getEncoder().encodeToString(bytes)));
            String path = "/v1/sessions/" + Servers.peek(token).id();
            Servers.API.send("PATCH", path, Map.of("attributes", changed)).success();
            assertThat(authorities(context, token)).isNull();

            String shared = Servers.logInElsewhere(user);
            Servers.API.send("PATCH", "/v1/sessions/" + Servers.peek(shared).id(), Map.of("attributes", changed)).success();
            assertThat(authorities(context, shared)).as("nor in another application's login").isNull();

            Servers.API.send("PATCH", path, Map.of("attributes", Collections.singletonMap(key, null))).success();
            assertThat(authorities(context, token)).as("nor is one that is missing").isNull();
        });
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void sharedLoginWithoutOneUserLookupLogsNobodyInAndSaysSoOnce(CapturedOutput log) {
        List<WebApplicationContextRunner> applications = List.of(Servers.application().withPropertyValues("sojourn.shared-login=true"),
                sharing.withBean("moreUsers", UserDetailsService.class, InMemoryUserDetailsManager::new));
        applications.forEach(application -> application.run(context -> {
            assertThat(authorities(context, Servers.logInElsewhere(user))).isNull();
            assertThat(authorities(context, Servers.logInElsewhere(user))).isNull();
        }));
        assertThat(log.getAll().lines().filter(line -> line.contains("sojourn.shared-login logs nobody in"))).hasSameSizeAs(applications);
    }

    @Test
    void aUserWhomThisApplicationRefusesIsNotLoggedIn() {
        UserDetailsService users = new InMemoryUserDetailsManager(User.withUsername(user).password("-").disabled(true).build());
        Servers.application().withPropertyValues("sojourn.shared-login=true").withBean(UserDetailsService.class, () -> users).run(app -> {
            for (String token : List.of(Servers.logInElsewhere(user), Servers.logInElsewhere(Servers.newUser()))) {
                assertThat(authorities(app, token)).isNull();
                assertThat(Servers.peek(token)).isNotNull();
            }
        });
    }
}
