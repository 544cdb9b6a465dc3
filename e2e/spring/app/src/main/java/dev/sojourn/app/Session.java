package dev.sojourn.app;

import java.util.HashMap;
import java.util.Map;
import org.springframework.data.annotation.Id;
import org.springframework.data.redis.core.RedisHash;
import org.springframework.data.redis.core.TimeToLive;
import org.springframework.data.redis.core.index.Indexed;

/** A login session. Its id is also its token. */
@RedisHash("session")
public class Session {
  @Id public String id;
  @Indexed public String userId;
  public long createdAt;
  public long lastSeenAt;
  public Client client;
  public Map<String, String> attributes = new HashMap<>();
  @TimeToLive public Long idleTimeoutSeconds;

  public record Client(String ip, String userAgent) {}
}
