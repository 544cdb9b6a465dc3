package dev.sojourn.spring;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.session.SessionRepository;
import org.springframework.session.web.http.HttpSessionIdResolver;
import org.springframework.session.web.http.SessionRepositoryFilter;

/**
 * One request's session. Spring Session's filter uses this object as both its repository and its id resolver. The filter
 * therefore handles only public ids, and Sojourn is asked once however often the filter looks for the session.
 */
final class SessionRequest implements SessionRepository<SojournSession>, HttpSessionIdResolver {

    static final String ATTRIBUTE = SessionRequest.class.getName();
    static final ThreadLocal<@Nullable SessionRequest> CURRENT = new ThreadLocal<>();

    /** The request attribute in which Spring Session's filter keeps the session. The attribute is absent during an invalidation. */
    private static final String CURRENT_SESSION = SessionRepositoryFilter.SESSION_REPOSITORY_ATTR + ".CURRENT_SESSION";

    final HttpServletRequest request;
    /** Whether the request counts as activity. */
    final boolean touch;
    final FailureResponse failure;
    /** Steps to run once the request's login is accepted. They are discarded if it is refused. */
    final List<Runnable> afterLogin = new ArrayList<>();
    /** Runs if the request's login is refused. */
    Runnable onRefusal = () -> { };
    /** What Spring Security has authenticated in this request, until it is stored in a security context. */
    @Nullable Object authentication;
    @Nullable SojournSession current;

    private final SojournSessionRepository repository;
    private final HttpServletResponse response;
    private @Nullable SessionWriter writer;
    /** The session that the request's cookie opened. */
    private @Nullable SojournSession requested;
    private @Nullable SojournSession invalidated;
    private boolean cookieWasReplaced;

    SessionRequest(SojournSessionRepository repository, HttpServletRequest request, HttpServletResponse response, boolean touch) {
        this.repository = repository;
        this.touch = touch;
        this.request = request;
        this.response = response;
        this.failure = new FailureResponse(response);
    }

    /** Returns a request's session, if this application shows a user for it. */
    static @Nullable SojournSession loggedInSession(HttpServletRequest request) {
        return request.getSession(false) != null && request.getAttribute(ATTRIBUTE) instanceof SessionRequest state
                && state.current != null && state.current.getUserId() != null && state.current.visibleUserId() != null
                ? state.current : null;
    }

    @Override
    public List<String> resolveSessionIds(HttpServletRequest ignored) {
        if (writer == null) {
            failure.guard(this::read);
        }
        if (requested != null) {
            return List.of(requested.peekId());
        }
        // Spring Security's invalidSessionUrl needs to see that a session was asked for.
        return writer.visit.cookies().isEmpty() ? List.of() : List.of("ended");
    }

    /**
     * Two kinds of dead cookie still get a session object. A cookie that was just replaced gets one so that a logout can
     * invalidate it. A cookie that {@code maximumSessions} ended gets one marked as expired, so that Spring Security says so.
     */
    private void read() {
        Visit visit = repository.store.read(repository.settings.transport().read(request), touch);
        writer = new SessionWriter(repository.store, this, visit);
        cookieWasReplaced = visit.state() == Visit.State.LATE;
        if (visit.session() != null || cookieWasReplaced || visit.displaced()) {
            requested = new SojournSession(repository.settings, writer, visit.session());
            current = requested;
            if (visit.displaced()) {
                requested.setAttribute(SessionSettings.EXPIRED, true);
            }
        }
    }

    @Override
    public @Nullable SojournSession findById(String id) {
        return requested;
    }

    @Override
    public SojournSession createSession() {
        requireOpenResponse();
        current = invalidated == null ? new SojournSession(repository.settings, writer, null) : invalidated.successor();
        return current;
    }

    /** Says whether an empty session can be created now. */
    boolean canCreateEmptySession() {
        return !response.isCommitted() && !failure.isAnswered() && !cookieWasReplaced;
    }

    /** Creates a visitor's session so that it has an id, unless the session is being invalidated or a login is about to follow. */
    void assignId(SojournSession session) {
        boolean awaitsLogin = authentication != null && writer.logoutPending;
        if (session == current && request.getAttribute(CURRENT_SESSION) != null && !awaitsLogin && canCreateEmptySession()) {
            failure.guard(() -> writer.createEmpty(session));
        }
    }

    /** Commits the user of a security context that has just been stored. */
    void logIn(SojournSession session, Object context) {
        SecurityBridge.Login login = repository.settings.security().loginOf(context, authentication);
        if (login.authenticated()) {
            authentication = null;
        }
        authenticate(session, () -> {
            try {
                writer.commitUser(session, login);
            } catch (SessionRefusedException refusal) {
                repository.settings.security().clear(context);
                afterLogin.clear();
                onRefusal.run();
                throw refusal;
            }
        });
        finishLogin();
    }

    void finishLogin() {
        while (!afterLogin.isEmpty()) {
            failure.guard(afterLogin.remove(0));
        }
    }

    /** Runs a commit, and throws a refusal as Spring Security's failed login. */
    void authenticate(SojournSession session, Runnable commit) {
        try {
            failure.guard(commit);
        } catch (SessionRefusedException refusal) {
            session.undoLogin();
            throw failure.remember(repository.settings.security().failedLogin(refusal), refusal);
        }
    }

    @Override
    public void deleteById(String id) {
        if (current != null) {
            invalidated = current;
            current.update(null);
        }
        requested = null;
        current = null;
        writer.logoutPending = true;
        if (CURRENT.get() != this) {
            finishLogout(); // the filter may have returned already
        }
    }

    /** Logs out the cookie's user, even if this application sees no session or does not invalidate it. */
    void logOut(HttpServletRequest wrapped) {
        if (wrapped.getRequestedSessionId() == null || writer.visit.state() == Visit.State.VISITOR) {
            return;
        }
        if (wrapped.getSession(false) == null && !response.isCommitted()) {
            wrapped.getSession().invalidate(); // Spring Session's filter then asks for the commit that clears the cookie
        } else if (current != null && current.getUserId() != null) {
            current.removeAttribute(SessionSettings.CONTEXT);
            current.removeAttribute(SessionSettings.PRINCIPAL);
        } else {
            writer.logoutPending = true;
            finishLogout();
        }
    }

    void finishLogout() {
        if (writer != null && writer.logoutPending) {
            failure.guard(writer::finishLogout);
        }
    }

    @Override
    public void save(SojournSession session) {
        commit(session);
    }

    @Override
    public void expireSession(HttpServletRequest ignoredRequest, HttpServletResponse ignoredResponse) {
        commit(null);
    }

    /** Does nothing: {@link #commit} has written the token, and the id stays out of the cookie. */
    @Override
    public void setSessionId(HttpServletRequest ignoredRequest, HttpServletResponse ignoredResponse, String id) {
    }

    /** Runs before the response's first byte leaves, and again when the request ends. */
    private void commit(@Nullable SojournSession session) {
        if (failure.isAnswered()) {
            return;
        }
        try {
            if (session != null) {
                failure.guard(session::save);
            }
        } catch (SessionRefusedException refusal) {
            throw failure.answer(refusal);
        } finally {
            if (!failure.isAnswered()) {
                finishLogout();
            }
        }
        if (writer.newCookie != null) {
            repository.settings.transport().write(request, response, writer.newCookie);
            writer.newCookie = null;
        }
    }

    void requireOpenResponse() {
        if (response.isCommitted()) {
            throw new IllegalStateException("Cannot create a session or change its id after the response has been committed");
        }
    }

    Map<String, Object> client() {
        return Map.of("ip", Objects.toString(request.getRemoteAddr(), ""),
                "userAgent", Objects.toString(request.getHeader("User-Agent"), ""));
    }
}
