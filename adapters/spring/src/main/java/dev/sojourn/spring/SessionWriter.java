package dev.sojourn.spring;

import dev.sojourn.spring.SecurityBridge.Login;
import dev.sojourn.spring.SessionStore.Commit;
import dev.sojourn.spring.SessionStore.Intent;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Decides whether a session's changes are a login, a change of id, a logout or a save, and commits them for one browser. */
final class SessionWriter {

    final @Nullable SessionRequest request;
    Visit visit;
    /** The latest change to the cookie that is not in the response yet, as in {@link Visit#newCookie}. */
    @Nullable String newCookie;
    /** An invalidation is deferred until the response, because the application may go on to copy the user into a new session. */
    boolean logoutPending;

    private final SessionStore store;
    /** Whether this request has recorded a second factor. A later login of the same user in the request must keep it. */
    private boolean factorRecorded;
    /** Whether this request has committed a login or a further factor, whose cookie must reach the browser. */
    private boolean loggedIn;
    /** The visit before an empty session was created. A logout must send those cookies too: they may lead to a renewed session. */
    private @Nullable Visit beforeEmptySession;

    SessionWriter(SessionStore store, @Nullable SessionRequest request, Visit visit) {
        this.store = store;
        this.request = request;
        this.visit = visit;
    }

    void save(SojournSession session) {
        if (Duration.ZERO.equals(session.newInterval)) {
            end(session);
            session.update(null);
        }
        // Only a token can replace a session, so a session that was found by its id is revoked and copied.
        boolean needsCopy = isFoundById(session) && (session.hasNewId() || session.hasNewUser());
        boolean lostUser = session.hasNewUser() && session.namedUserId() == null;
        if (needsCopy && store.findById(session.stored.id()) == null) {
            session.update(null);
        } else if (needsCopy || lostUser) {
            end(session);
            session.detach();
        }
        if (session.loginTouched && session.namedUserId() != null && !session.isExpired()) {
            commitUser(session, Login.NONE);
        }
        if (session.isExpired()) {
            return;
        }
        if (session.hasNewId()) {
            commit(session, Intent.RENEW, session.changes(false), null, Login.NONE);
        } else {
            patch(session);
        }
    }

    /**
     * Commits the user that the attributes name. Without credentials, only a visitor gets a new login. A logged-in
     * user's context may have been copied from the old session, and a new login would then undo a revocation.
     *
     * @param login what the security context that has just been stored says, or NONE if the user was set in another way
     */
    void commitUser(SojournSession session, Login login) {
        boolean sameUser = session.namedUserId().equals(session.visibleUserId());
        boolean addsFactor = visit.session() != null && (factorRecorded || login.addsFactorTo(visit.session()));
        if (sameUser && login.authenticated() && addsFactor) {
            addAuthentication(session, login);
        } else if (login.authenticated() || !sameUser) {
            logIn(session, login);
        } else if (session.stored == null) { // the application has invalidated the session, and copied its user
            commit(session, Intent.RENEW, session.changes(false), session.namedUserId(), Login.NONE);
        }
    }

    void recordFactor(SojournSession session, String method) {
        addAuthentication(session, new Login(true, List.of(method), Map.of(), null, null));
        factorRecorded = true;
    }

    private void addAuthentication(SojournSession session, Login login) {
        commit(session, Intent.RENEW, session.changes(false), null, login);
        if (session.isExpired()) {
            throw new SessionRefusedException(SessionRefusedException.Reason.ENDED);
        }
    }

    private void logIn(SojournSession session, Login login) {
        boolean replacesUser = session.visibleUserId() != null && session.stored != null;
        boolean isImpersonation = replacesUser || login.impersonator() != null;
        if (isImpersonation && !login.authenticated()) {
            switchUser(session, login);
        } else {
            // An invalidated visitor is replaced and not logged out, so that a second click on "Log in" finds its CSRF token.
            if (visit.state() == Visit.State.USER) {
                finishLogout();
            }
            session.beforeLogin(login == Login.NONE);
            commit(session, Intent.LOGIN, session.changes(true), session.namedUserId(), login);
        }
        session.afterLogin();
    }

    /** Begins or ends an impersonation. Sojourn takes the impersonator from the session, so that user is logged in first if needed. */
    private void switchUser(SojournSession session, Login login) {
        if (session.visibleUserId() == null) {
            commit(session, Intent.LOGIN, emptyPatch(session), session.userIdOf(login.impersonator()), Login.NONE);
        }
        boolean switchesBack = session.stored != null && session.namedUserId().equals(session.stored.fields().get("impersonator"));
        session.beforeLogin(login == Login.NONE || login.impersonator() != null || switchesBack);
        commit(session, Intent.RENEW, session.changes(true), session.namedUserId(), Login.NONE);
    }

    void createEmpty(SojournSession session) {
        finishLogout();
        beforeEmptySession = visit.cookies().isEmpty() ? null : visit;
        commit(session, Intent.SAVE, emptyPatch(session), null, Login.NONE);
    }

    private static SessionStore.Patch emptyPatch(SojournSession session) {
        return new SessionStore.Patch(new HashMap<>(), SessionSettings.seconds(session.getMaxInactiveInterval()));
    }

    private void patch(SojournSession session) {
        StoredSession stored = session.stored;
        SessionStore.Patch patch = session.changes(stored == null);
        patch.attributes().entrySet().removeIf(change ->
                Objects.equals(change.getValue(), stored == null ? null : stored.attributes().get(change.getKey())));
        boolean needsWrite = stored == null ? request == null || request.canCreateEmptySession() : patch.idleSeconds() != null;
        if (patch.attributes().isEmpty() && !needsWrite) {
            return;
        }
        finishLogout();
        if (isFoundById(session)) {
            session.update(store.patchById(stored.id(), patch));
        } else {
            commit(session, Intent.SAVE, patch, null, Login.NONE);
        }
    }

    private void commit(SojournSession session, Intent intent, SessionStore.Patch patch, @Nullable String userId, Login login) {
        if (intent != Intent.SAVE && visit.session() != null) {
            patch.attributes().putAll(session.hiddenAttributes());
        }
        boolean setsCookie = intent != Intent.SAVE || visit.state() == Visit.State.NONE;
        if (request != null && setsCookie) {
            request.requireOpenResponse();
        }
        boolean isPatch = intent == Intent.SAVE && visit.session() != null;
        Map<String, Object> client = request == null || isPatch ? null : request.client();
        Commit commit = new Commit(intent, patch, userId, login, !logoutPending, client, request == null || request.touch);
        boolean logsIn = loggedIn || userId != null || login.authenticated();
        boolean mustFit = request != null && (logsIn || session.setsOnlySecurityAttributes(patch));
        setVisit(mustFit ? commitEvicting(session, commit) : store.commit(visit, commit));
        loggedIn = logsIn;
        session.update(visit.session());
    }

    /** Commits what a login or a logout depends on. If the session is full, older attributes are evicted until it fits. */
    private Visit commitEvicting(SojournSession session, Commit commit) {
        List<String> omitted = new ArrayList<>();
        while (true) {
            try {
                Visit after = store.commit(visit, commit);
                omitted.forEach(RemoteStore::warnOfOmission);
                return after;
            } catch (SessionAttributeException tooLarge) {
                String evicted = session.evictAttribute(commit.patch());
                if (evicted == null) {
                    throw tooLarge;
                }
                omitted.add(evicted);
            }
        }
    }

    void finishLogout() {
        if (!logoutPending) {
            return;
        }
        if (beforeEmptySession != null) {
            store.logOut(beforeEmptySession);
            beforeEmptySession = null;
        }
        boolean nothingToEnd = visit.cookies().isEmpty() && visit.session() == null;
        setVisit(nothingToEnd ? visit : store.logOut(visit));
    }

    private void setVisit(Visit after) {
        visit = after;
        logoutPending = false;
        newCookie = after.newCookie() == null ? newCookie : after.newCookie();
    }

    private boolean isFoundById(SojournSession session) {
        return request == null && session.stored != null && visit == Visit.NO_COOKIE;
    }

    private void end(SojournSession session) {
        if (isFoundById(session)) {
            store.revokeById(session.stored.id());
        } else {
            logoutPending = true;
            finishLogout();
        }
    }
}
