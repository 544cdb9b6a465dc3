package dev.sojourn.app;

import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Profile;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.security.core.authority.AuthorityUtils;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextImpl;
import org.springframework.security.web.context.HttpSessionSecurityContextRepository;
import org.springframework.session.MapSession;
import org.springframework.session.SessionRepository;
import org.springframework.session.config.annotation.web.http.EnableSpringHttpSession;

/** The benchmark's upper limit: a repository that stores nothing. Any cookie opens a session of one fixed user. */
@Configuration(proxyBeanMethods = false)
@Profile("none")
@EnableSpringHttpSession
class NoStore implements SessionRepository<MapSession> {

    private final SecurityContext user = new SecurityContextImpl(
            UsernamePasswordAuthenticationToken.authenticated("anyone", null, AuthorityUtils.createAuthorityList("ROLE_USER")));

    @Override
    public MapSession createSession() {
        return new MapSession();
    }

    @Override
    public MapSession findById(String id) {
        MapSession session = new MapSession(id);
        session.setAttribute(HttpSessionSecurityContextRepository.SPRING_SECURITY_CONTEXT_KEY, user);
        return session;
    }

    @Override
    public void save(MapSession session) {
    }

    @Override
    public void deleteById(String id) {
    }
}
