package dev.sojourn.spring;

import dev.sojourn.spring.SecurityBridge.Login;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.DataAccessException;
import org.springframework.session.MapSession;
import org.springframework.session.Session;

/** The store during a move. A session that is found only in Spring Session is imported, and revocations reach both stores. */
class MovingStore implements SessionStore {

    private static final Pattern UUID_FORM = Pattern.compile("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}");
    /** A browser must not choose how many lookups its request costs. */
    private static final int MAX_COOKIES = 8;

    final OldStore old;
    final RemoteStore remote;
    final Mover mover;
    final TokenTransport transport;
    final SessionSettings settings;
    /** Whether the last pass over Spring Session found no live session. */
    volatile boolean finished;
    /** Is called for each session that is logged out in Spring Session, for which Sojourn has no event. */
    volatile Consumer<Session> onLogout = session -> { };

    MovingStore(OldStore old, RemoteStore remote, SessionSettings settings) {
        this.old = old;
        this.remote = remote;
        this.mover = new Mover(old, remote, settings);
        this.transport = settings.transport();
        this.settings = settings;
    }

    @Override
    public final Visit read(List<String> cookies, boolean touch) {
        Visit found = remote.read(cookies, touch);
        return inRedis(() -> {
            List<String> ids = oldIdsOf(cookies.stream().filter(cookie -> !cookie.equals(found.token())));
            List<OldStore.Entry> entries = ids.stream().flatMap(id -> Stream.ofNullable(old.find(id))).toList();
            Visit stillOld = serve(found, entries, touch);
            if (stillOld != null) {
                return stillOld;
            }
            // This instance or another may have moved a session since the first read.
            return !entries.isEmpty() || ids.stream().anyMatch(old::hasMoved) ? remote.read(cookies, touch) : found;
        });
    }

    private List<String> oldIdsOf(Stream<String> cookies) {
        return cookies.map(transport::oldIdOf).filter(Objects::nonNull).distinct().limit(MAX_COOKIES).toList();
    }

    /** Returns a visit to a session that stays in Spring Session, or null to have Sojourn asked. */
    @Nullable Visit serve(Visit found, List<OldStore.Entry> entries, boolean touch) {
        entries.forEach(entry -> mover.tryMove(entry.id()));
        return null;
    }

    /** A logout removes the entry only after Sojourn has cancelled its import, so that a retry still finds the entry. */
    @Override
    public Visit commit(Visit visit, Commit commit) {
        if (commit.intent() != Intent.LOGOUT) {
            return remote.commit(visit, commit);
        }
        boolean ended = inRedis(() -> logOutOld(visit));
        Visit after = remote.logOut(visit.handle() == null ? remote.read(visit.cookies(), false) : visit);
        return ended ? Visit.LOGGED_OUT : after;
    }

    /** Returns whether any of the cookies had a live entry. */
    private boolean logOutOld(Visit visit) {
        boolean ended = false;
        for (String id : oldIdsOf(visit.cookies().stream())) {
            if (old.isLive(id)) {
                OldStore.Entry entry = old.find(id);
                mover.cancel(id);
                old.logOut(id);
                onLogout.accept(entry == null ? new MapSession(id) : entry.session());
                ended = true;
            }
        }
        return ended;
    }

    @Override
    public final @Nullable StoredSession findById(String id) {
        return isOldId(id) ? read(List.of(transport.tokenOfOldId(id)), false).session() : remote.findById(id);
    }

    @Override
    public final @Nullable StoredSession patchById(String id, Patch patch) {
        if (!isOldId(id)) {
            return remote.patchById(id, patch);
        }
        Visit visit = read(List.of(transport.tokenOfOldId(id)), false);
        Commit save = new Commit(Intent.SAVE, patch, null, Login.NONE, true, null, true);
        return visit.session() == null ? null : commit(visit, save).session();
    }

    @Override
    public final void revokeById(String id) {
        if (isOldId(id)) {
            logOut(Visit.ofOldToken(transport.tokenOfOldId(id)));
        } else {
            remote.revokeById(id);
        }
    }

    @Override
    public List<StoredSession> findByUser(String userId) {
        return inRedis(() -> {
            entriesOf(userId).forEach(entry -> mover.tryMove(entry.id()));
            return remote.findByUser(userId);
        });
    }

    /** The excepted session is imported first, because Sojourn would refuse its import after the revocation. */
    @Override
    public final void revokeUser(String userId, @Nullable String exceptId) {
        boolean keepsOld = exceptId != null && isOldId(exceptId);
        if (keepsOld) {
            inRedis(() -> mover.tryMove(exceptId));
        }
        logOutMatching(session -> involves(session, userId) && !hasId(session, exceptId));
        remote.revokeUser(userId, keepsOld ? importedIdOf(exceptId) : exceptId);
    }

    private boolean hasId(Session session, @Nullable String id) {
        return id != null && (id.equals(session.getId()) || id.equals(importedIdOf(session.getId())));
    }

    /** Says whether a session is a user's, or an impersonation by that user. */
    private boolean involves(Session session, String userId) {
        String impersonator = mover.loginOf(session).impersonator();
        return userId.equals(mover.userIdOf(session)) || impersonator != null && userId.equals(settings.users().toUserId(impersonator));
    }

    @Override
    public final void revokeUpstream(String issuer, String claim, String value) {
        logOutMatching(session -> {
            Map<String, String> upstream = mover.loginOf(session).upstream();
            return issuer.equals(upstream.get("issuer")) && value.equals(upstream.get(claim));
        });
        remote.revokeUpstream(issuer, claim, value);
    }

    /** Reads every entry, because Spring Session has no index of impersonators or of a provider's sessions. */
    private void logOutMatching(Predicate<Session> ends) {
        for (OldStore.Entry entry : inRedis(() -> entries(old::ids, ends))) {
            logOut(Visit.ofOldToken(transport.tokenOfOldId(entry.id())));
        }
    }

    final @Nullable String importedIdOf(String oldId) {
        StoredSession imported = remote.read(List.of(transport.tokenOfOldId(oldId)), false).session();
        return imported == null ? null : imported.id();
    }

    /** Returns a user's live entries. */
    final List<OldStore.Entry> entriesOf(String userId) {
        // Spring Session's index is by principal name, which cannot be recovered from a digest.
        return entries(() -> DefaultUserMapper.isDigest(userId) ? old.ids() : old.candidatesOf(settings.users().toPrincipalName(userId)),
                session -> userId.equals(mover.userIdOf(session)));
    }

    private List<OldStore.Entry> entries(Supplier<Stream<String>> candidates, Predicate<Session> matches) {
        if (finished && !old.hasStandby()) {
            return List.of();
        }
        try (Stream<String> ids = candidates.get()) {
            return ids.distinct().flatMap(id -> Stream.ofNullable(old.find(id))).filter(entry -> matches.test(entry.session())).toList();
        }
    }

    /** The application may have kept an id of Spring Session's. That is a credential, and must not reach a URL. */
    private boolean isOldId(String id) {
        return UUID_FORM.matcher(id).matches() || inRedis(() -> old.find(id) != null || old.hasMoved(id));
    }

    /** Runs work that uses Spring Session's Redis, and reports a failure of that Redis as an outage. */
    static <T extends @Nullable Object> T inRedis(Supplier<T> work) {
        try {
            return work.get();
        } catch (DataAccessException failure) {
            throw new SojournUnavailableException("Spring Session's Redis failed: " + failure.getMessage(), failure);
        }
    }
}
