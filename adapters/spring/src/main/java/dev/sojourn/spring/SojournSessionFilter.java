package dev.sojourn.spring;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import org.springframework.session.web.http.SessionRepositoryFilter;
import org.springframework.util.AntPathMatcher;
import org.springframework.web.util.UrlPathHelper;

/** Takes the place of Spring Session's filter, and runs that filter on each request's own {@link SessionRequest}. */
final class SojournSessionFilter extends SessionRepositoryFilter<SojournSession> {

    private static final AntPathMatcher PATHS = new AntPathMatcher();

    private final SojournSessionRepository repository;
    private final List<String> passivePaths;

    SojournSessionFilter(SojournSessionRepository repository, List<String> passivePaths) {
        super(repository);
        this.repository = repository;
        this.passivePaths = passivePaths;
    }

    private boolean isPassive(HttpServletRequest request) {
        return passivePaths.stream()
                .anyMatch(pattern -> PATHS.match(pattern, UrlPathHelper.rawPathInstance.getPathWithinApplication(request)));
    }

    @Override
    protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws ServletException, IOException {
        // An error page and an asynchronous dispatch go on with the session of the first dispatch.
        SessionRequest session = request.getAttribute(SessionRequest.ATTRIBUTE) instanceof SessionRequest earlier
                ? earlier : new SessionRequest(repository, request, response, !isPassive(request));
        request.setAttribute(SessionRequest.ATTRIBUTE, session);
        SessionRepositoryFilter<SojournSession> filter = new SessionRepositoryFilter<>(session);
        filter.setHttpSessionIdResolver(session);

        SessionRequest outer = SessionRequest.CURRENT.get();
        SessionRequest.CURRENT.set(session);
        try {
            filter.doFilter(request, response, (wrappedRequest, wrappedResponse) -> {
                request.setAttribute(SESSION_REPOSITORY_ATTR, repository);
                chain.doFilter(wrappedRequest, wrappedResponse);
            });
            session.finishLogin();
            if (request.getDispatcherType() != DispatcherType.ERROR) {
                session.failure.throwIfUnsent();
            }
        } catch (ServletException | IOException | RuntimeException thrown) {
            if (!session.failure.handle(thrown)) {
                throw thrown;
            }
        } finally {
            SessionRequest.CURRENT.set(outer);
        }
    }
}
