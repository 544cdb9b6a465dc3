package dev.sojourn.spring;

import dev.sojourn.spring.SecurityBridge.Login;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.dao.DataAccessException;
import org.springframework.session.MapSession;
import org.springframework.session.Session;

/** Sojourn, with Spring Session behind it: a session that is found only there is imported, and endings reach both. */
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
    /** Hears of each session that is logged out in Spring Session, for which Sojourn has no event. */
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

    /** A logout removes the entry only after Sojourn has cancelled its import, so that a repeat after a failure finds work left. */
    @Override
    public Visit commit(Visit visit, Commit commit) {
        if (commit.intent() != Intent.LOGOUT) {
            return remote.commit(visit, commit);
        }
        boolean ended = inRedis(() -> logOutOld(visit));
        Visit after = remote.logOut(visit.handle() == null ? remote.read(visit.cookies(), false) : visit);
        return ended ? new Visit(List.of(), "none", null, null, false, null, "") : after;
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
        return visit.session() == null ? null : commit(visit, new Commit(Intent.SAVE, patch, null, Login.NONE, true, null)).session();
    }

    @Override
    public final void revokeById(String id) {
        if (isOldId(id)) {
            logOut(Visit.ofOldSession(List.of(transport.tokenOfOldId(id)), null, null, null));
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

    @Override
    public final void revokeUser(String userId, @Nullable String exceptId) {
        for (OldStore.Entry entry : inRedis(() -> entriesOf(userId))) {
            String id = entry.id();
            if (exceptId == null || !exceptId.equals(id) && !exceptId.equals(importedIdOf(id))) {
                logOut(Visit.ofOldSession(List.of(transport.tokenOfOldId(id)), null, null, null));
            }
        }
        if (exceptId == null || !isOldId(exceptId)) {
            remote.revokeUser(userId, exceptId);
            return;
        }
        // A revoke-all would also refuse the later import of the session that is kept.
        List<StoredSession> inSojourn = remote.findByUser(userId);
        String keptId = importedIdOf(exceptId);
        inSojourn.stream().map(StoredSession::id).filter(id -> !id.equals(keptId)).forEach(remote::revokeById);
    }

    final @Nullable String importedIdOf(String oldId) {
        StoredSession imported = remote.read(List.of(transport.tokenOfOldId(oldId)), false).session();
        return imported == null ? null : imported.id();
    }

    /** Returns a user's live entries. */
    final List<OldStore.Entry> entriesOf(String userId) {
        if (finished && !old.hasStandby()) {
            return List.of();
        }
        // The old index is by name, and a digest does not lead back to one.
        boolean isDigest = DefaultUserMapper.isDigest(userId);
        try (Stream<String> ids = isDigest ? old.ids() : old.candidatesOf(settings.users().toPrincipalName(userId))) {
            return ids.distinct().flatMap(id -> Stream.ofNullable(old.find(id)))
                    .filter(entry -> userId.equals(mover.userIdOf(entry.session()))).toList();
        }
    }

    /** The application may have kept an id of Spring Session's. That is a credential, and must not reach a URL. */
    private boolean isOldId(String id) {
        return UUID_FORM.matcher(id).matches() || inRedis(() -> old.find(id) != null || old.hasMoved(id));
    }

    /** Makes trouble with Spring Session's Redis an outage like Sojourn's own. */
    static <T extends @Nullable Object> T inRedis(Supplier<T> work) {
        try {
            return work.get();
        } catch (DataAccessException failure) {
            throw new SojournUnavailableException("Spring Session's Redis failed: " + failure.getMessage(), failure);
        }
    }
}
