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
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Tells what a session's changes mean (a login, a change of id, a logout or a save), and commits them for one browser. */
final class SessionWriter {

    final @Nullable SessionRequest request;
    Visit visit;
    /** What the commits so far do to the cookie: null keeps it, and the empty string clears it. */
    @Nullable String newCookie;
    /** An invalidation waits for the response, because the application may be changing the id by hand. */
    boolean logoutPending;

    private final SessionStore store;
    /** Whether this request has recorded a second factor, which no login of the same user may then erase. */
    private boolean factorRecorded;
    /** Whether this request has committed a login or a further factor, whose cookie must reach the browser. */
    private boolean loggedIn;
    /** The visit before an empty session was made. A logout needs its cookies, which may lead to a session with a newer id. */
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
        // Only a token can replace a session, so one that was found by its id is revoked and copied.
        boolean needsCopy = isFoundById(session) && (session.hasNewId() || session.hasNewUser());
        if (needsCopy && store.findById(session.stored.id()) == null) {
            session.update(null);
        } else if (needsCopy || session.hasNewUser() && session.namedUserId() == null) {
            end(session);
            session.detach();
        }
        if (session.userTouched && session.namedUserId() != null && !session.isExpired()) {
            settleUser(session, Login.NONE);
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
     * Commits the user that the attributes name. Without credentials only a visitor logs in: a logged-in user's context
     * may be a copy, which must not outlast a revocation.
     *
     * @param login what the security context that has just been stored says, or NONE if the user was set in another way
     */
    void settleUser(SojournSession session, Login login) {
        boolean sameUser = session.namedUserId().equals(session.shownUserId());
        boolean continues = visit.session() != null && (factorRecorded || login.continues(visit.session()));
        if (sameUser && login.authenticated() && continues) {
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
        boolean hadUser = session.shownUserId() != null;
        if (!login.authenticated() && (hadUser && session.stored != null || login.impersonator() != null)) {
            switchUser(session, login);
        } else {
            if (visit.state().equals("user")) {
                finishLogout(); // an invalidated visitor is only replaced, so that a second click finds its CSRF token
            }
            session.beforeLogin(login == Login.NONE);
            commit(session, Intent.LOGIN, session.changes(true), session.namedUserId(), login);
        }
        session.afterLogin();
    }

    /** Begins or ends an impersonation. Sojourn takes the impersonator from the session, so one who has none is logged in first. */
    private void switchUser(SojournSession session, Login login) {
        if (session.shownUserId() == null) {
            commit(session, Intent.LOGIN, emptyPatch(session), session.userIdOf(login.impersonator()), Login.NONE);
        }
        boolean switchesBack = session.stored != null && session.namedUserId().equals(session.stored.fields().get("impersonator"));
        session.beforeLogin(login == Login.NONE || login.impersonator() != null || switchesBack);
        commit(session, Intent.RENEW, session.changes(true), session.namedUserId(), Login.NONE);
    }

    void makeEmpty(SojournSession session) {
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
        boolean needsWrite = stored == null ? request == null || request.canMakeEmptySession() : patch.idleSeconds() != null;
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
        if (request != null && (intent != Intent.SAVE || visit.state().equals("none"))) {
            request.requireOpenResponse();
        }
        Map<String, Object> client = request == null || intent == Intent.SAVE && visit.session() != null ? null : request.client();
        Commit commit = new Commit(intent, patch, userId, login, !logoutPending, client, request == null || request.touch);
        boolean logsIn = loggedIn || userId != null || login.authenticated();
        boolean mustFit = request != null && (logsIn || session.isSecuritysOwn(patch));
        advance(mustFit ? commitWithRoom(session, commit) : store.commit(visit, commit));
        loggedIn = logsIn;
        session.update(visit.session());
    }

    /** Commits what a login or a logout depends on. A full session must not prevent that, so older attributes give way. */
    private Visit commitWithRoom(SojournSession session, Commit commit) {
        List<String> omitted = new ArrayList<>();
        while (true) {
            try {
                Visit after = store.commit(visit, commit);
                omitted.forEach(RemoteStore::warnOfOmission);
                return after;
            } catch (SessionAttributeException tooLarge) {
                omitted.add(Optional.ofNullable(session.makeRoom(commit.patch())).orElseThrow(() -> tooLarge));
            }
        }
    }

    void finishLogout() {
        if (logoutPending && beforeEmptySession != null) {
            store.logOut(beforeEmptySession);
            beforeEmptySession = null;
        }
        if (logoutPending) {
            advance(visit.cookies().isEmpty() && visit.session() == null ? visit : store.logOut(visit));
        }
    }

    private void advance(Visit after) {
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
