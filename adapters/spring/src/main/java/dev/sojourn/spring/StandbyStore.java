package dev.sojourn.spring;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.session.Session;

/**
 * The step before importing. Sessions are made and kept in Spring Session, where instances without the starter find
 * them. Those that an importing instance has moved or made are served from Sojourn. It can so run beside either kind.
 */
final class StandbyStore extends MovingStore {

    StandbyStore(OldStore old, RemoteStore remote, SessionSettings settings) {
        super(old, remote, settings);
    }

    /** Sojourn's session comes first, unless it is a visitor's and the old one is a user's. */
    @Override
    @Nullable Visit serve(Visit found, List<OldStore.Entry> entries, boolean touch) {
        if (entries.stream().anyMatch(OldStore.Entry::isMoving) && entries.stream().allMatch(entry -> mover.tryMove(entry.id()))) {
            return null;
        }
        Session session = entries.stream().map(OldStore.Entry::session)
                .filter(each -> found.state().equals("none") || found.state().equals("visitor") && mover.userIdOf(each) != null)
                .min(Comparator.comparing(each -> mover.userIdOf(each) == null)).orElse(null);
        if (session != null && touch) {
            session = old.update(session.getId(), live -> live.setLastAccessedTime(Instant.now()));
        }
        return session == null ? null
                : Visit.ofOldSession(found.cookies(), transport.tokenOfOldId(session.getId()), describe(session), null);
    }

    @Override
    public Visit commit(Visit visit, Commit commit) {
        Intent intent = commit.intent();
        boolean isOld = visit.session() != null && visit.handle() == null;
        if (intent == Intent.LOGOUT || !isOld && !visit.state().equals("none")) {
            return super.commit(visit, commit);
        }
        if (intent == Intent.LOGIN && commit.login().provenAt() != null) {
            return logInRemembered(visit, commit, isOld);
        }
        if (!isOld) {
            boolean makes = intent != Intent.RENEW || commit.userId() == null && !commit.login().authenticated();
            return makes ? createOld(visit, null, commit) : Visit.NO_COOKIE;
        }
        return inRedis(() -> commitOld(visit, commit));
    }

    /** Only Sojourn knows whether a remember-me cookie has been revoked, so such a login is made there. */
    private Visit logInRemembered(Visit visit, Commit commit, boolean isOld) {
        if (isOld) {
            inRedis(() -> mover.tryMove(visit.session().id()));
        }
        return remote.commit(remote.read(visit.cookies(), false), commit);
    }

    /** Changes a session in Spring Session. If an importer has marked it before or meanwhile, the change goes to Sojourn. */
    private Visit commitOld(Visit visit, Commit commit) {
        String id = visit.session().id();
        if (commit.intent() == Intent.SAVE) {
            Session saved = old.update(id, live -> apply(live, visit, commit.patch()));
            boolean moved = old.isMoving(id) && mover.tryMove(id);
            if (saved != null && !moved) {
                return Visit.ofOldSession(List.of(visit.token()), visit.token(), describe(saved), null);
            }
        } else {
            Session taken = take(id, false);
            if (taken == null && !mover.tryMove(id)) {
                taken = take(id, true);
            }
            if (taken != null) {
                return createOld(visit, taken, commit);
            }
        }
        Visit imported = remote.read(List.of(visit.token()), false);
        if (!imported.state().equals("none")) {
            return remote.commit(imported, commit);
        }
        return commit.intent() == Intent.LOGIN ? createOld(visit, null, commit)
                : Visit.ofOldSession(List.of(visit.token()), visit.token(), null, null);
    }

    /** Removes a live entry and returns its session. Of several who try, and an importer who marks it, one succeeds. */
    private @Nullable Session take(String id, boolean evenIfMarked) {
        for (OldStore.Entry entry = old.find(id); entry != null && (evenIfMarked || !entry.isMoving()); entry = old.find(id)) {
            if (old.removeIfUnchanged(entry)) {
                return entry.session();
            }
        }
        return null;
    }

    private Visit createOld(Visit visit, @Nullable Session predecessor, Commit commit) {
        String previousUserId = predecessor == null ? null : mover.userIdOf(predecessor);
        boolean carries = predecessor != null && commit.carries()
                && (previousUserId == null || commit.userId() == null || previousUserId.equals(commit.userId()));
        Session made = inRedis(() -> old.create(session -> {
            session.setMaxInactiveInterval(predecessor == null ? settings.defaultInterval() : predecessor.getMaxInactiveInterval());
            if (carries) {
                predecessor.getAttributeNames().forEach(name -> session.setAttribute(name, predecessor.getAttribute(name)));
            }
            apply(session, visit, commit.patch());
        }));
        if (predecessor != null && commit.intent() == Intent.RENEW) {
            old.setCreationTime(made.getId(), predecessor.getCreationTime()); // a new id must not outlast a revocation
        }
        String token = transport.tokenOfOldId(made.getId());
        return Visit.ofOldSession(List.of(token), token, describe(made), token);
    }

    @Override
    public List<StoredSession> findByUser(String userId) {
        List<OldStore.Entry> entries = inRedis(() -> entriesOf(userId));
        List<StoredSession> sessions = new ArrayList<>(remote.findByUser(userId));
        List<String> listed = sessions.stream().map(StoredSession::id).toList();
        entries.stream().map(OldStore.Entry::session).filter(session -> listed.isEmpty() || !listed.contains(importedIdOf(session.getId())))
                .forEach(session -> sessions.add(describe(session)));
        return sessions;
    }

    private void apply(Session session, Visit visit, Patch patch) {
        TokenMask mask = transport.maskOf(visit.cookies(), visit.token(), null);
        patch.attributes().forEach((key, json) -> {
            String name = settings.codec().name(key);
            if (name != null) {
                session.setAttribute(name, settings.codec().decode(name, json, mask));
            }
        });
        if (patch.idleSeconds() != null) {
            session.setMaxInactiveInterval(Duration.ofSeconds(patch.idleSeconds()));
        }
    }

    /** Presents one of Spring Session's sessions as the API would. */
    private StoredSession describe(Session session) {
        Map<String, Object> attributes = new HashMap<>();
        for (String name : session.getAttributeNames()) {
            attributes.put(settings.codec().key(name), new AttributeCodec.Decoded(session.getAttribute(name)));
        }
        Map<String, Object> fields = new HashMap<>(Map.of("id", session.getId(), "attributes", attributes,
                "createdAt", session.getCreationTime().toString(), "lastSeenAt", session.getLastAccessedTime().toString(),
                "idleTimeoutSeconds", SessionSettings.seconds(session.getMaxInactiveInterval())));
        fields.put("userId", mover.userIdOf(session));
        return new StoredSession(fields);
    }
}
