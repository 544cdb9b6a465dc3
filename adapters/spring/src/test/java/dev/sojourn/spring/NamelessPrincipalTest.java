package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.servlet.http.HttpServletRequest;
import java.io.Serializable;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextImpl;

/** Many applications make an entity their principal. Spring Security then takes its {@code toString()} as the user's name. */
class NamelessPrincipalTest {

    record Account(String email, String secret) implements Serializable {

        @Override
        public boolean equals(Object other) {
            return other instanceof Account account && email.equals(account.email);
        }

        @Override
        public int hashCode() {
            return email.hashCode();
        }
    }

    /** Its text holds its identity hash, which differs each time that it is read. */
    static final class Member implements Serializable {
    }

    private final String user = Servers.newUser();

    static SecurityContext contextOf(Object principal) {
        return new SecurityContextImpl(UsernamePasswordAuthenticationToken.authenticated(principal, null, List.of()));
    }

    private static void store(HttpServletRequest request, Object principal) {
        request.getSession().setAttribute(SessionSettings.CONTEXT, contextOf(principal));
    }

    private static Object principalOf(HttpServletRequest request) {
        return request.getSession().getAttribute(SessionSettings.CONTEXT) instanceof SecurityContext context
                ? context.getAuthentication().getPrincipal() : null;
    }

    @ParameterizedTest
    @ValueSource(strings = {"User [id=1, secret=x, roles=[Role [id=1]]]", "User(id=1, password=x)", "User{id=1,\npassword='x'}",
        "com.shop.User@1b6d3586[id=1]", "com.shop.Users$Admin@1b6d3586", "{id=1, password=x}", "{\"id\":1,\"password\":\"x\"}"})
    void anObjectsTextIsNoUserId(String name) {
        assertThat(new DefaultUserMapper().toUserId(name)).matches("sha256:[0-9a-f]{64}");
    }

    @ParameterizedTest
    @ValueSource(strings = {"ann", "Ann@cafe", "ann.Lee@example.com", "Ann (sales)", "cn=Ann,ou=sales", "auth0|7", "{7f3a-11}", "YW5u=="})
    void aNameIsItsOwnUserId(String name) {
        assertThat(new DefaultUserMapper().toUserId(name)).isEqualTo(name);
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void itsFieldsReachNoUserIdAndItsNameStillFindsItsSessions(CapturedOutput log) {
        Servers.application().run(context -> {
            Account account = new Account(user, "hunter2".repeat(50));
            String token = Servers.tokenAfter(context, null, request -> store(request, account));
            String userId = Servers.peek(token).userId();

            assertThat(Servers.historyOf(userId)).contains(userId).doesNotContain("hunter2");
            assertThat(context.getBean(SojournSessionRepository.class).findByPrincipalName(account.toString())).hasSize(1);
            context.getBean(SojournDevices.class).logOutUser(account.toString());
            assertThat(Servers.peek(token)).isNull();
        });
        assertThat(log.getAll()).containsOnlyOnce("A principal has no name").doesNotContain("hunter2");
    }

    @Test
    void oneWithoutAToStringStaysLoggedIn() {
        Servers.application().run(context -> {
            String token = Servers.tokenAfter(context, null, request -> store(request, new Member()));

            assertThat(Servers.serve(context, token, Servers.page(request -> {
                assertThat(principalOf(request)).isInstanceOf(Member.class);
                store(request, principalOf(request));
            })).getCookies()).isEmpty();
        });
    }

    @Test
    void anEditedOneKeepsItsSessionAndAnotherUserDoesNot() {
        Servers.application().run(context -> {
            String token = Servers.tokenAfter(context, null, request -> store(request, new Account(user, "old")));
            String userId = Servers.peek(token).userId();

            assertThat(Servers.serve(context, token, Servers.page(r -> store(r, new Account(user, "new")))).getCookies()).isEmpty();
            Servers.serve(context, token, Servers.page(request -> assertThat(((Account) principalOf(request)).secret()).isEqualTo("new")));

            String other = Servers.tokenAfter(context, token, request -> store(request, new Account(Servers.newUser(), "new")));
            assertThat(Servers.peek(other).userId()).isNotEqualTo(userId);
            assertThat(Servers.peek(token)).isNull();
        });
    }
}
