package dev.sojourn.spring;


import jakarta.servlet.http.HttpServletRequest;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.context.ApplicationContext;
import org.springframework.mock.web.MockHttpServletResponse;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.authentication.event.AuthenticationSuccessEvent;
import org.springframework.security.core.Authentication;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.core.context.SecurityContextImpl;
import org.springframework.security.oauth2.core.oidc.OidcIdToken;
import org.springframework.security.oauth2.core.oidc.user.DefaultOidcUser;
import org.springframework.security.web.authentication.session.ChangeSessionIdAuthenticationStrategy;
import org.springframework.security.web.authentication.session.SessionAuthenticationException;
import org.springframework.security.web.authentication.session.SessionAuthenticationStrategy;
import org.springframework.security.web.authentication.session.SessionFixationProtectionStrategy;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

/** What a session records of its login. Spring Security 7's own filters for several factors run in e2e/adapters. */
class AuthenticationTest {

    private final String user = Servers.newUser();
    private final Map<String, String> upstream = Map.of("issuer", "https://id.example.com", "subject", user, "sid", "tab-1");

    private static Authentication authentication(Object principal, String... authorities) {
        return UsernamePasswordAuthenticationToken.authenticated(principal, null, AuthorityUtils.createAuthorityList(authorities));
    }

    /** Takes the steps of Spring Security's filters, which add the earlier factors after the event. */
    private static Consumer<HttpServletRequest> login(ApplicationContext application, SessionAuthenticationStrategy fixation,
            Authentication checked, Authentication merged) {
        return request -> {
            application.publishEvent(new AuthenticationSuccessEvent(checked));
            fixation.onAuthentication(merged, request, new MockHttpServletResponse());
            request.getSession().setAttribute(SessionSettings.CONTEXT, new SecurityContextImpl(merged));
        };
    }

    private Authentication fromProvider(String sid, String... earlierFactors) {
        OidcIdToken idToken = OidcIdToken.withTokenValue("-").issuer(upstream.get("issuer")).subject(user).claim("sid", sid).build();
        return authentication(new DefaultOidcUser(List.of(), idToken),
                Stream.concat(Stream.of(earlierFactors), Stream.of("FACTOR_AUTHORIZATION_CODE")).toArray(String[]::new));
    }

    private String logInAtProvider(ApplicationContext application) throws Exception {
        Authentication checked = fromProvider("tab-1");
        return Servers.tokenAfter(application, null, login(application, new ChangeSessionIdAuthenticationStrategy(), checked, checked));
    }

    private Consumer<HttpServletRequest> oneTimeToken(ApplicationContext application, SessionAuthenticationStrategy fixation) {
        return login(application, fixation, authentication(user, "FACTOR_OTT"),
                authentication(user, "FACTOR_OTT", "FACTOR_AUTHORIZATION_CODE"));
    }

    @Test
    void aFurtherFactorKeepsTheMethodsTheUpstreamAndTheDeadline() {
        Servers.application().run(context -> {
            for (var fixation : List.of(new ChangeSessionIdAuthenticationStrategy(), new SessionFixationProtectionStrategy())) {
                String first = logInAtProvider(context);
                Instant deadline = Servers.peek(first).time("absoluteExpiresAt");
                String second = Servers.tokenAfter(context, first, r -> context.getBean(SojournLogin.class).recordSecondFactor(r, "otp"));
                String third = Servers.tokenAfter(context, second, oneTimeToken(context, fixation));

                assertThat(Servers.peek(third).fields()).containsEntry("upstream", upstream)
                        .containsEntry("authMethods", List.of("authorization_code", "otp", "ott"));
                assertThat(Servers.peek(third).time("absoluteExpiresAt")).isEqualTo(deadline);
                assertThat(Servers.storedText(third)).contains("FACTOR_OTT");
                assertThat(Servers.peek(first)).isNull();
                assertThat(Servers.peek(second)).isNull();
            }
        });
    }

    @Test
    void theLatestLoginAtTheProviderIsTheUpstream() {
        Servers.application().run(context -> {
            SessionAuthenticationStrategy fixation = new ChangeSessionIdAuthenticationStrategy();
            Authentication password = authentication(user, "FACTOR_PASSWORD");
            String token = Servers.tokenAfter(context, null, login(context, fixation, password, password));
            token = Servers.tokenAfter(context, token, login(context, fixation, fromProvider("tab-1"), fromProvider("tab-1")));
            assertThat(Servers.peek(token).fields()).containsEntry("upstream", upstream);

            token = Servers.tokenAfter(context, token, oneTimeToken(context, fixation));
            token = Servers.tokenAfter(context, token,
                    login(context, fixation, fromProvider("tab-2"), fromProvider("tab-2", "FACTOR_OTT")));
            assertThat(StoredSession.object(Servers.peek(token).fields().get("upstream"))).containsEntry("sid", "tab-2");

            Servers.API.send("DELETE", "/v1/upstream/sessions?issuer=https://id.example.com&sid=tab-2&subject=" + user, null).success();
            assertThat(Servers.peek(token)).isNull();
        });
    }

    @Test
    void aContextThatIsStoredAfterTheSecondFactorKeepsIt() {
        Servers.application().run(context -> {
            for (Authentication full : List.of(authentication(user, "ROLE_USER"), authentication(user, "ROLE_USER", "FACTOR_PASSWORD"))) {
                Authentication password = authentication(user, "FACTOR_PASSWORD");
                String first = Servers.tokenAfter(context, null,
                        login(context, new ChangeSessionIdAuthenticationStrategy(), password, password));
                Instant deadline = Servers.peek(first).time("absoluteExpiresAt");

                String verified = Servers.tokenAfter(context, first, request -> {
                    context.publishEvent(new AuthenticationSuccessEvent(full));
                    context.getBean(SojournLogin.class).recordSecondFactor(request, "otp");
                    request.getSession().setAttribute(SessionSettings.CONTEXT, new SecurityContextImpl(full));
                });

                assertThat(Servers.peek(verified).fields()).containsEntry("authMethods", List.of("pwd", "otp"));
                assertThat(Servers.peek(verified).time("absoluteExpiresAt")).isEqualTo(deadline);
                assertThat(Servers.storedText(verified)).contains("ROLE_USER");
            }
        });
    }

    @Test
    void aFreshLoginForgetsTheSecondFactor() {
        Servers.application().run(context -> {
            Authentication password = authentication(user, "FACTOR_PASSWORD");
            Consumer<HttpServletRequest> login = login(context, new ChangeSessionIdAuthenticationStrategy(), password, password);
            String verified = Servers.tokenAfter(context, Servers.tokenAfter(context, null, login),
                    request -> context.getBean(SojournLogin.class).recordSecondFactor(request, "otp"));

            assertThat(Servers.peek(Servers.tokenAfter(context, verified, login)).fields()).containsEntry("authMethods", List.of("pwd"));
        });
    }

    @Test
    void aFurtherFactorDoesNotOutlastARevocation() {
        Servers.application().run(context -> {
            MockHttpServletResponse response = Servers.serve(context, logInAtProvider(context), Servers.page(request -> {
                request.getSession();
                context.getBean(SojournDevices.class).logOutUser(user);
                assertThatThrownBy(() -> oneTimeToken(context, new ChangeSessionIdAuthenticationStrategy()).accept(request))
                        .isInstanceOf(SessionAuthenticationException.class);
            }));
            assertThat(response.getCookies()).isEmpty();
            assertThat(context.getBean(SojournSessionRepository.class).findByPrincipalName(user)).isEmpty();
        });
    }

    @Test
    void aSecondFactorNeedsAUserAndAName() {
        Servers.application().run(context -> Servers.serve(context, Servers.logInElsewhere(user), Servers.page(request -> {
            SojournLogin login = context.getBean(SojournLogin.class);
            assertThatThrownBy(() -> login.recordSecondFactor(request, "otp")).isInstanceOf(SessionAuthenticationException.class);
            assertThatThrownBy(() -> login.recordSecondFactor(request, "one time")).isInstanceOf(IllegalArgumentException.class);
        })));
    }
}
