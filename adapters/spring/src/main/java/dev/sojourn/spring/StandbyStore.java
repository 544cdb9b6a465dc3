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
 * them. Those that an importing instance has moved or made are served from Sojourn. So it can run beside both kinds of instance.
 */
final class StandbyStore extends MovingStore {

    StandbyStore(OldStore old, RemoteStore remote, SessionSettings settings) {
        super(old, remote, settings);
    }

    /** Sojourn's session comes first, unless it is a visitor's and the old one is a user's. */
    @Override
    @Nullable Visit serve(Visit found, List<OldStore.Entry> entries, boolean touch) {
        boolean moveHasBegun = entries.stream().anyMatch(OldStore.Entry::isMoving);
        if (moveHasBegun && entries.stream().allMatch(entry -> mover.tryMove(entry.id()))) {
            return null;
        }
        Comparator<Session> usersFirst = Comparator.comparing(each -> mover.userIdOf(each) == null);
        Session session = entries.stream().map(OldStore.Entry::session)
                .filter(each -> found.state() == Visit.State.NONE || found.state() == Visit.State.VISITOR && mover.userIdOf(each) != null)
                .min(usersFirst).orElse(null);
        if (session != null && touch) {
            session = old.update(session.getId(), live -> live.setLastAccessedTime(Instant.now()));
        }
        return session == null ? null
                : Visit.ofOldSession(found.cookies(), transport.tokenOfOldId(session.getId()), toStored(session), null);
    }

    @Override
    public Visit commit(Visit visit, Commit commit) {
        Intent intent = commit.intent();
        boolean isOld = visit.session() != null && visit.handle() == null;
        boolean isInSojourn = !isOld && visit.state() != Visit.State.NONE;
        if (intent == Intent.LOGOUT || isInSojourn) {
            return super.commit(visit, commit);
        }
        if (intent == Intent.LOGIN && commit.login().cookieIssuedAt() != null) {
            return logInRemembered(visit, commit, isOld);
        }
        if (!isOld) {
            boolean needsLiveSession = intent == Intent.RENEW && (commit.userId() != null || commit.login().authenticated());
            return needsLiveSession ? Visit.NO_COOKIE : createOld(visit, null, commit);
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
                return Visit.ofOldSession(List.of(visit.token()), visit.token(), toStored(saved), null);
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
        if (imported.state() != Visit.State.NONE) {
            return remote.commit(imported, commit);
        }
        return commit.intent() == Intent.LOGIN ? createOld(visit, null, commit) : Visit.ofOldToken(visit.token());
    }

    /** Removes a live entry and returns its session. Among concurrent callers and importers, exactly one gets the entry. */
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
        boolean switchesUser = previousUserId != null && commit.userId() != null && !previousUserId.equals(commit.userId());
        boolean keepsAttributes = predecessor != null && commit.keepsAttributes() && !switchesUser;
        Session made = inRedis(() -> old.create(session -> {
            session.setMaxInactiveInterval(predecessor == null ? settings.defaultInterval() : predecessor.getMaxInactiveInterval());
            if (keepsAttributes) {
                predecessor.getAttributeNames().forEach(name -> session.setAttribute(name, predecessor.getAttribute(name)));
            }
            apply(session, visit, commit.patch());
        }));
        if (predecessor != null && commit.intent() == Intent.RENEW) {
            // An import compares the creation time with the user's last revocation, so a change of id must keep that time.
            old.setCreationTime(made.getId(), predecessor.getCreationTime());
        }
        String token = transport.tokenOfOldId(made.getId());
        return Visit.ofOldSession(List.of(token), token, toStored(made), token);
    }

    @Override
    public List<StoredSession> findByUser(String userId) {
        List<OldStore.Entry> entries = inRedis(() -> entriesOf(userId));
        List<StoredSession> sessions = new ArrayList<>(remote.findByUser(userId));
        List<String> listed = sessions.stream().map(StoredSession::id).toList();
        entries.stream().map(OldStore.Entry::session).filter(session -> listed.isEmpty() || !listed.contains(importedIdOf(session.getId())))
                .forEach(session -> sessions.add(toStored(session)));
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

    /** Converts a session of Spring Session's to the form that the API returns. */
    private StoredSession toStored(Session session) {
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
