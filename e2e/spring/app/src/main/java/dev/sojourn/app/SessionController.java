package dev.sojourn.app;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.springframework.data.redis.core.PartialUpdate;
import org.springframework.data.redis.core.RedisKeyValueTemplate;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PatchMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** Sojourn's routes, on a repository. */
@RestController
@RequestMapping("/v1")
class SessionController {
  private static final String TOKEN = "Session-Token";
  private static final long IDLE_TIMEOUT_SECONDS = 1800;

  record Login(
      String userId, Session.Client client, Map<String, String> attributes, Long idleTimeoutSeconds) {}

  record Created(String token, Session session) {}

  record Patch(Map<String, String> attributes) {}

  record Revoked(int revoked) {}

  private final SessionRepository sessions;
  private final RedisKeyValueTemplate template;

  SessionController(SessionRepository sessions, RedisKeyValueTemplate template) {
    this.sessions = sessions;
    this.template = template;
  }

  @PostMapping("/sessions")
  @ResponseStatus(HttpStatus.CREATED)
  Created create(@RequestBody Login login) {
    Session session = new Session();
    session.id = UUID.randomUUID().toString();
    session.userId = login.userId();
    session.client = login.client();
    session.attributes = login.attributes();
    session.createdAt = System.currentTimeMillis();
    session.lastSeenAt = session.createdAt;
    session.idleTimeoutSeconds =
        Objects.requireNonNullElse(login.idleTimeoutSeconds(), IDLE_TIMEOUT_SECONDS);
    return new Created(session.id, sessions.save(session));
  }

  @GetMapping("/session")
  ResponseEntity<Session> validate(@RequestHeader(TOKEN) String id) {
    return ResponseEntity.of(sessions.findById(id).map(this::slide));
  }

  @PostMapping("/session/refresh")
  ResponseEntity<Session> refresh(@RequestHeader(TOKEN) String id) {
    return validate(id);
  }

  @PatchMapping("/session")
  ResponseEntity<Session> patch(@RequestHeader(TOKEN) String id, @RequestBody Patch patch) {
    return ResponseEntity.of(sessions.findById(id).map(session -> save(session, patch)));
  }

  @DeleteMapping("/session")
  @ResponseStatus(HttpStatus.NO_CONTENT)
  void logout(@RequestHeader(TOKEN) String id) {
    sessions.deleteById(id);
  }

  @GetMapping("/users/{userId}/sessions")
  Map<String, List<Session>> list(@PathVariable String userId) {
    return Map.of("sessions", sessions.findByUserId(userId));
  }

  @DeleteMapping("/users/{userId}/sessions")
  Revoked revokeAll(@PathVariable String userId) {
    List<Session> found = sessions.findByUserId(userId);
    sessions.deleteAll(found);
    return new Revoked(found.size());
  }

  private Session slide(Session session) {
    session.lastSeenAt = System.currentTimeMillis();
    template.update(
        PartialUpdate.newPartialUpdate(session.id, Session.class)
            .set("lastSeenAt", session.lastSeenAt)
            .set("idleTimeoutSeconds", IDLE_TIMEOUT_SECONDS)
            .refreshTtl(true));
    return session;
  }

  private Session save(Session session, Patch patch) {
    session.attributes.putAll(patch.attributes());
    session.idleTimeoutSeconds = IDLE_TIMEOUT_SECONDS;
    return sessions.save(session);
  }
}
