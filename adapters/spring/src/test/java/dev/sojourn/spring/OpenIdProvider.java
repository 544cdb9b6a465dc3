package dev.sojourn.spring;

import com.nimbusds.jose.JOSEException;
import com.nimbusds.jose.jwk.JWKSet;
import com.nimbusds.jose.jwk.RSAKey;
import com.nimbusds.jose.jwk.gen.RSAKeyGenerator;
import com.nimbusds.jose.jwk.source.ImmutableJWKSet;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Supplier;
import org.springframework.security.oauth2.client.registration.ClientRegistration;
import org.springframework.security.oauth2.core.AuthorizationGrantType;
import org.springframework.security.oauth2.jwt.JwtClaimsSet;
import org.springframework.security.oauth2.jwt.JwtEncoderParameters;
import org.springframework.security.oauth2.jwt.NimbusJwtEncoder;

/** The keys and the token endpoint of an OpenID provider. */
final class OpenIdProvider implements AutoCloseable {

    /** The claims of the next ID token. */
    volatile Map<String, Object> nextLogin = Map.of();

    private final HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    private final String issuer = "http://127.0.0.1:" + server.getAddress().getPort();
    private final RSAKey key = new RSAKeyGenerator(2048).keyID("key").generate();

    OpenIdProvider() throws IOException, JOSEException {
        serve("/keys", () -> new JWKSet(key).toJSONObject());
        serve("/token", () -> Map.of("access_token", "access", "token_type", "Bearer", "id_token", sign(nextLogin)));
        server.start();
    }

    private void serve(String path, Supplier<Object> answer) {
        server.createContext(path, exchange -> {
            byte[] body = ApiClient.toJson(answer.get());
            exchange.getResponseHeaders().add("Content-Type", "application/json");
            exchange.sendResponseHeaders(200, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
    }

    ClientRegistration registration() {
        return ClientRegistration.withRegistrationId("provider").clientId("shop").clientSecret("secret").scope("openid")
                .authorizationGrantType(AuthorizationGrantType.AUTHORIZATION_CODE)
                .redirectUri("http://shop.test/login/oauth2/code/provider")
                .issuerUri(issuer).authorizationUri(issuer + "/authorize").tokenUri(issuer + "/token").jwkSetUri(issuer + "/keys").build();
    }

    String logoutToken(String claim, String value) {
        return sign(Map.of(claim, value, "events", Map.of("http://schemas.openid.net/event/backchannel-logout", Map.of())));
    }

    private String sign(Map<String, Object> claims) {
        JwtClaimsSet all = JwtClaimsSet.builder().issuer(issuer).audience(List.of("shop")).id(UUID.randomUUID().toString())
                .issuedAt(Instant.now()).expiresAt(Instant.now().plusSeconds(600)).claims(each -> each.putAll(claims)).build();
        return new NimbusJwtEncoder(new ImmutableJWKSet<>(new JWKSet(key))).encode(JwtEncoderParameters.from(all)).getTokenValue();
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
