package dev.sojourn.app;

import java.util.List;
import org.springframework.data.repository.CrudRepository;

public interface SessionRepository extends CrudRepository<Session, String> {
  List<Session> findByUserId(String userId);
}
