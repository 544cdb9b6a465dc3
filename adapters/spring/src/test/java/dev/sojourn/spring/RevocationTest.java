package dev.sojourn.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.springframework.session.web.http.SessionRepositoryFilter.SESSION_REPOSITORY_ATTR;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpSession;
import java.net.URLDecoder;
import java.net.http.HttpResponse;
import java.security.Principal;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.annotation.Order;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.session.SessionInformation;
import org.springframework.security.core.session.SessionRegistry;
import org.springframework.security.core.session.SessionRegistryImpl;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.security.oauth2.client.registration.ClientRegistrationRepository;
import org.springframework.security.oauth2.client.registration.InMemoryClientRegistrationRepository;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.security.web.access.intercept.AuthorizationFilter;
import org.springframework.security.web.authentication.rememberme.InMemoryTokenRepositoryImpl;
import org.springframework.security.web.authentication.rememberme.PersistentTokenBasedRememberMeServices;
import org.springframework.security.web.authentication.rememberme.PersistentTokenRepository;
import org.springframework.security.web.authentication.switchuser.SwitchUserFilter;
import org.springframework.session.security.SpringSessionBackedSessionRegistry;
import org.springframework.session.security.web.authentication.SpringSessionRememberMeServices;
import org.springframework.util.Assert;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.util.UriComponentsBuilder;

/** Spring Security's ways into a session and out of one, on two replicas in Tomcat. Each has a filter chain below its own path. */
class RevocationTest {

    private static final InMemoryTokenRepositoryImpl TOKENS = new InMemoryTokenRepositoryImpl();
    private static final Map<String, SessionInformation> REGISTERED = new ConcurrentHashMap<>();
    private static final Set<String> FAILING_LOOKUPS = ConcurrentHashMap.newKeySet();
    private static OpenIdProvider provider;
    private static List<ConfigurableApplicationContext> replicas;
    private static int[] ports;

    /** Hides Spring's private field with one of the same name, as applications do to reach the repository. */
    private static final class OwnRememberMe extends PersistentTokenBasedRememberMeServices {

        private final PersistentTokenRepository tokenRepository = TOKENS;

        OwnRememberMe(UserDetailsService users) {
            super("persistent", users, TOKENS);
        }
    }

    @EnableAutoConfiguration
    @RestController
    static class Shop {

        private static HttpSecurity formLogin(HttpSecurity http, String area) throws Exception {
            return http.securityMatcher(area + "/**").csrf(csrf -> csrf.disable())
                    .authorizeHttpRequests(requests -> requests.anyRequest().authenticated())
                    .httpBasic(Customizer.withDefaults()).formLogin(login -> login.loginPage(area + "/login"));
        }

        @Bean
        @Order(1)
        SecurityFilterChain hash(HttpSecurity http, SojournSessionRepository sessions) throws Exception {
            return formLogin(http, "/hash").rememberMe(remember -> remember.key("hash"))
                    .sessionManagement(all -> all.maximumSessions(1).sessionRegistry(new SpringSessionBackedSessionRegistry<>(sessions)))
                    .build();
        }

        @Bean
        @Order(2)
        SecurityFilterChain persistent(HttpSecurity http) throws Exception {
            return formLogin(http, "/persistent").rememberMe(remember -> remember.tokenRepository(TOKENS)).build();
        }

        @Bean
        @Order(3)
        SecurityFilterChain lasting(HttpSecurity http) throws Exception {
            return formLogin(http, "/lasting").rememberMe(remember -> remember.rememberMeServices(new SpringSessionRememberMeServices()))
                    .build();
        }

        @Bean
        @Order(4)
        SecurityFilterChain inMemory(HttpSecurity http) throws Exception {
            return formLogin(http, "/in-memory").rememberMe(remember -> remember.key("in-memory"))
                    .sessionManagement(all -> all.maximumSessions(1)).build();
        }

        @Bean
        @Order(5)
        SecurityFilterChain support(HttpSecurity http, UserDetailsService users) throws Exception {
            SwitchUserFilter filter = new SwitchUserFilter();
            filter.setUserDetailsService(users);
            filter.setSwitchUserUrl("/support/switch");
            filter.setExitUserUrl("/support/exit");
            filter.setTargetUrl("/support/me");
            filter.afterPropertiesSet();
            return formLogin(http, "/support").addFilterAfter(filter, AuthorizationFilter.class).build();
        }

        @Bean
        @Order(6)
        SecurityFilterChain subclass(HttpSecurity http, UserDetailsService users) throws Exception {
            return formLogin(http, "/subclass").rememberMe(remember -> remember.rememberMeServices(new OwnRememberMe(users))).build();
        }

        @Bean
        @Order(7)
        SecurityFilterChain single(HttpSecurity http) throws Exception {
            return formLogin(http, "/single").logout(logout -> logout.logoutUrl("/single/logout"))
                    .sessionManagement(all -> all.maximumSessions(1).maxSessionsPreventsLogin(true)).build();
        }

        @Bean
        SecurityFilterChain openId(HttpSecurity http) throws Exception {
            return http.oauth2Login(Customizer.withDefaults()).oidcLogout(logout -> logout.backChannel(Customizer.withDefaults())).build();
        }

        @Bean
        ClientRegistrationRepository providers() {
            return new InMemoryClientRegistrationRepository(provider.registration());
        }

        @Bean
        SessionRegistry registry() {
            return new SessionRegistryImpl(new ConcurrentHashMap<>(), REGISTERED);
        }

        @Bean
        UserDetailsService users() {
            return name -> {
                Assert.state(!FAILING_LOOKUPS.remove(name), "The database is down.");
                return User.withUsername(name).password("{noop}secret").roles("USER").build();
            };
        }

        @PostMapping("/support/expire")
        String expireAndCount(String name, HttpServletRequest request) {
            SojournSessionRepository sessions = (SojournSessionRepository) request.getAttribute(SESSION_REPOSITORY_ATTR);
            new SpringSessionBackedSessionRegistry<>(sessions).getAllSessions(name, false).forEach(SessionInformation::expireNow);
            return "left: " + sessions.findByPrincipalName(name).size();
        }

        @GetMapping("/*/me")
        String me(Principal user) {
            return user == null ? "" : user.getName();
        }

        @GetMapping("/support/note")
        void note(HttpSession session) {
            session.setAttribute("note", "kept");
        }
    }

    private final String user = Servers.newUser();
    private final String admin = Servers.newUser();

    @BeforeAll
    static void start() throws Exception {
        provider = new OpenIdProvider();
        replicas = Stream.generate(() -> new SpringApplicationBuilder(Shop.class).run("--server.address=127.0.0.1", "--server.port=0",
                "--sojourn.url=" + Servers.URL, "--sojourn.api-key=dev", "--sojourn.timeout=20s")).limit(2).toList();
        ports = replicas.stream().mapToInt(each -> each.getEnvironment().getRequiredProperty("local.server.port", Integer.class)).toArray();
    }

    @AfterAll
    static void stop() {
        replicas.forEach(ConfigurableApplicationContext::close);
        provider.close();
    }

    private static Browser loggedIn(String area, String name) throws Exception {
        return loggedIn(new Browser(ports), area, name);
    }

    private static Browser loggedIn(Browser browser, String area, String name) throws Exception {
        browser.post(area + "/login", "remember-me=on&password=secret&username=" + name);
        assertThat(browser.get(area + "/me").body()).isEqualTo(name);
        return browser;
    }

    private static Browser remembering(String cookie) {
        Browser browser = new Browser(ports);
        browser.cookies.put("remember-me", cookie);
        return browser;
    }

    private static void revoke(String name, String how) {
        if (how.equals("lock")) {
            Servers.API.send("PUT", "/v1/users/" + name + "/lock", null).success();
        } else {
            Servers.API.send("DELETE", "/v1/users/" + name + "/sessions", null).success();
        }
    }

    @ParameterizedTest
    @CsvSource({"/hash, lock", "/hash, revoke", "/persistent, lock", "/persistent, revoke", "/subclass, revoke"})
    void aRememberMeCookieFromBeforeARevocationIsRefusedAndANewOneWorks(String area, String how) throws Exception {
        Browser browser = remembering(loggedIn(area, user).cookies.get("remember-me"));
        assertThat(browser.get(area + "/me").body()).isEqualTo(user);
        String old = browser.cookies.get("remember-me");

        revoke(user, how);
        assertThat(Browser.locationOf(browser.get(area + "/me"))).endsWith("/login");
        assertThat(browser.cookies).doesNotContainKey("remember-me");

        Servers.API.send("DELETE", "/v1/users/" + user + "/lock", null).success();
        Browser fresh = remembering(loggedIn(area, user).cookies.get("remember-me"));
        assertThat(fresh.get(area + "/me").body()).isEqualTo(user);
        assertThat(Browser.locationOf(remembering(old).get(area + "/me"))).endsWith("/login");
        assertThat(remembering(fresh.cookies.get("remember-me")).get(area + "/me").body()).isEqualTo(user);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/hash", "/in-memory"})
    void aRefusedLoginExpiresNoSession(String area) throws Exception {
        String old = loggedIn(area, user).cookies.get("remember-me");
        revoke(user, "revoke");
        Browser browser = loggedIn(new Browser(ports[0]), area, user);
        browser.cookies.remove("remember-me");

        assertThat(Browser.locationOf(remembering(old).get(area + "/me"))).endsWith("/login");

        assertThat(browser.get(area + "/me").body()).isEqualTo(user);
    }

    @Test
    void aRefusedPersistentCookieEarnsNoNewerOne() throws Exception {
        String old = loggedIn("/persistent", user).cookies.get("remember-me");
        revoke(user, "revoke");

        String replacement = remembering(old).get("/persistent/me").headers().allValues("Set-Cookie").stream()
                .filter(header -> header.matches("remember-me=\\w.*")).findFirst().orElseThrow().split("[=;]")[1];

        String newer = loggedIn("/persistent", user).cookies.get("remember-me");
        for (String refused : List.of(replacement, old)) {
            assertThat(Browser.locationOf(remembering(refused).get("/persistent/me"))).endsWith("/login");
        }
        assertThat(remembering(newer).get("/persistent/me").body()).as("no theft is suspected").isEqualTo(user);
    }

    @Test
    void aPersistentCookieOutlivesAnErrorInItsLogin() throws Exception {
        Browser browser = remembering(loggedIn("/persistent", user).cookies.get("remember-me"));
        FAILING_LOOKUPS.add(user);
        assertThat(browser.get("/persistent/me").body()).doesNotContain(user);
        assertThat(FAILING_LOOKUPS).doesNotContain(user);

        assertThat(browser.get("/persistent/me").body()).isEqualTo(user);
    }

    @Test
    void aRegistryInMemoryKeepsItsMapsAndCountsNoSessionThatEndedElsewhere() throws Exception {
        Browser browser = loggedIn(new Browser(ports[0]), "/single", user);
        assertThat(REGISTERED).containsKey(Servers.peek(browser.token()).id());
        assertThat(Browser.locationOf(new Browser(ports[0]).post("/single/login", "password=secret&username=" + user))).endsWith("error");

        revoke(user, "revoke");

        assertThat(replicas.get(0).getBean(SessionRegistry.class).getAllPrincipals().toString()).doesNotContain(user);
        loggedIn(new Browser(ports[0]), "/single", user);
    }

    @Test
    void aRequestWithHttpBasicExpiresASessionAtOnce() throws Exception {
        Browser browser = loggedIn("/support", user);
        Browser caller = new Browser(ports);
        caller.basic = admin + ":secret";

        assertThat(caller.post("/support/expire", "name=" + user).body()).isEqualTo("left: 0");
        assertThat(Servers.peek(browser.token())).isNull();
    }

    @Test
    void springSessionsRememberMeLengthensTheSessionAndItsCookie() throws Exception {
        Browser browser = new Browser(ports);
        HttpResponse<String> login = browser.post("/lasting/login", "remember-me=on&password=secret&username=" + user);

        assertThat(login.headers().allValues("Set-Cookie")).singleElement().asString().contains("Max-Age=" + Integer.MAX_VALUE);
        assertThat(LifetimeTest.timeLeft(browser.token())).isEqualTo(Duration.ofDays(30));
    }

    @ParameterizedTest
    @ValueSource(strings = {"/hash", "/in-memory"})
    void maximumSessionsEndsTheOlderSessionAndTellsItsBrowserOnce(String area) throws Exception {
        Browser older = loggedIn(area, user);
        Browser newer = loggedIn(area, user);
        assertThat(Servers.peek(older.token())).isNull();

        assertThat(older.get(area + "/me").body()).contains("has been expired");

        assertThat(older.cookies).isEmpty();
        assertThat(Browser.locationOf(older.get(area + "/me"))).endsWith("/login");
        assertThat(newer.get(area + "/me").body()).isEqualTo(user);
    }

    private Browser impersonating() throws Exception {
        Browser browser = loggedIn("/support", admin);
        browser.get("/support/note");
        browser.post("/support/switch", "username=" + user);
        assertThat(browser.get("/support/me").body()).isEqualTo(user);
        return browser;
    }

    @Test
    void anImpersonationKeepsTheAttributesInBothDirections() throws Exception {
        Browser browser = impersonating();
        assertThat(Servers.peek(browser.token()).fields()).containsEntry("userId", user).containsEntry("impersonator", admin);

        browser.post("/support/exit", "");

        assertThat(browser.get("/support/me").body()).isEqualTo(admin);
        assertThat(Servers.peek(browser.token()).fields()).containsEntry("userId", admin).doesNotContainKey("impersonator");
        assertThat(Servers.peek(browser.token()).attributes()).containsEntry("spring:note", "kept");
    }

    @ParameterizedTest
    @CsvSource({"true, lock", "true, revoke", "false, revoke"})
    void revokingEitherUserEndsAnImpersonation(boolean ofAdmin, String how) throws Exception {
        Browser browser = impersonating();

        revoke(ofAdmin ? admin : user, how);

        assertThat(Browser.locationOf(browser.post("/support/exit", ""))).endsWith("/login");
        assertThat(Browser.locationOf(browser.get("/support/me"))).endsWith("/login");
    }

    @Test
    void anImpersonatorWithoutASessionIsRecordedToo() throws Exception {
        Browser browser = new Browser(ports);
        browser.basic = admin + ":secret";
        browser.post("/support/switch", "username=" + user);

        assertThat(Servers.peek(browser.token()).fields()).containsEntry("userId", user).containsEntry("impersonator", admin);
    }

    private Browser loggedInAtProvider(String sid) throws Exception {
        Browser browser = new Browser(ports[0]);
        Map<String, String> query = UriComponentsBuilder.fromUriString(Browser.locationOf(browser.get("/oauth2/authorization/provider")))
                .build().getQueryParams().toSingleValueMap();
        provider.nextLogin = Map.of("sub", user, "sid", sid, "nonce", URLDecoder.decode(query.get("nonce"), UTF_8));
        browser.get("/login/oauth2/code/provider?code=code&state=" + query.get("state"));
        assertThat(browser.get("/open-id/me").body()).isEqualTo(user);
        return browser;
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void aBackChannelLogoutEndsItsSessionsWhicheverReplicaIsTold(int replica) throws Exception {
        Browser laptop = loggedInAtProvider(user + "+laptop");
        Browser phone = loggedInAtProvider(user + "+phone");
        Browser caller = new Browser(ports[replica]);
        String endpoint = "/logout/connect/back-channel/provider";

        assertThat(caller.post(endpoint, "logout_token=" + provider.logoutToken("sub", user) + "AA").statusCode()).isEqualTo(400);
        assertThat(caller.post(endpoint, "logout_token=" + provider.logoutToken("sid", user + "+laptop")).statusCode()).isEqualTo(200);
        assertThat(Servers.peek(laptop.token())).isNull();
        assertThat(phone.get("/open-id/me").body()).isEqualTo(user);

        assertThat(caller.post(endpoint, "logout_token=" + provider.logoutToken("sub", user)).statusCode()).isEqualTo(200);
        assertThat(Servers.peek(phone.token())).isNull();
    }
}
