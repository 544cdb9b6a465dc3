package dev.sojourn.spring;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.context.ApplicationContext;
import org.springframework.session.PrincipalNameIndexResolver;
import org.springframework.session.Session;

/** Reads Spring Session's sessions, and reports those that an import would not move whole. It writes to neither store. */
final class DryRun extends BackgroundJob {

    private static final Duration PAUSE = Duration.ofMinutes(10);
    private static final int MAX_FINDINGS = 50;
    private static final int MAX_USERS_NAMED = 5;
    /** Longer ids are too long for an import once they are in Base64, as Spring's cookie has them. */
    private static final Pattern USABLE_ID = Pattern.compile("[!-~]{16,384}");

    private final OldStore old;
    private final AttributeCodec codec;
    private final UserMapper users;
    private final RemoteStore remote;
    private final long nanosPerSession;

    DryRun(SojournProperties properties, RemoteStore remote, ApplicationContext context) {
        this.old = SojournAutoConfiguration.oldStore(context);
        this.codec = AttributeCodec.of(properties, context);
        this.users = context.getBeanProvider(UserMapper.class).getIfAvailable(DefaultUserMapper::new);
        this.remote = remote;
        this.nanosPerSession = TimeUnit.SECONDS.toNanos(1) / properties.moveOverRate();
    }

    /** The sessions that have one problem. */
    private static final class Finding {

        private final Set<String> exampleUsers = new TreeSet<>();
        private int sessions;

        @Override
        public String toString() {
            return sessions + (sessions == 1 ? " session" : " sessions") + (exampleUsers.isEmpty() ? "" : ", as of " + exampleUsers);
        }
    }

    /** A live session's user, its timeout, and what would go wrong in its import. */
    private record Check(@Nullable String userId, int idleSeconds, List<String> problems) {
    }

    @Override
    Duration runOnce() throws InterruptedException {
        Map<String, Finding> findings = new TreeMap<>();
        int live = 0;
        int affected = 0;
        int longestSeconds = 0;
        try (Stream<String> ids = old.ids()) {
            for (Iterator<String> each = ids.iterator(); each.hasNext();) {
                Check check = examine(each.next());
                if (check != null) {
                    live++;
                    affected += check.problems().isEmpty() ? 0 : 1;
                    longestSeconds = Math.max(longestSeconds, check.idleSeconds());
                    check.problems().forEach(problem -> addFinding(findings, problem, check.userId()));
                }
                TimeUnit.NANOSECONDS.sleep(nanosPerSession);
            }
        }
        StringBuilder report = new StringBuilder("Dry run: " + affected + " of " + live + " live sessions would not move whole.");
        findings.forEach((problem, finding) -> report.append("\n  ").append(finding).append(": ").append(problem));
        String policyWarning = policyProblem(longestSeconds);
        if (findings.isEmpty() && policyWarning == null) {
            log.info(report);
        } else {
            log.warn(policyWarning == null ? report : report + "\n  " + policyWarning);
        }
        return PAUSE;
    }

    private @Nullable Check examine(String id) {
        OldStore.Entry entry;
        try {
            entry = old.load(id);
        } catch (UnmovableSessionException unreadable) {
            return new Check(null, 0, List.of(unreadable.getMessage()));
        }
        if (entry == null) {
            return null;
        }
        Session session = entry.session();
        List<String> problems = new ArrayList<>(MovedAttributes.of(session, codec, new TokenMask(List.of())).leftBehind());
        String principal = new PrincipalNameIndexResolver<>().resolveIndexValueFor(session);
        String userId = principal == null ? null : users.toUserId(principal);
        if (userId != null && !RemoteStore.isUserId(userId)) {
            problems.add("The user's name cannot be a user id, so the session would end. A UserMapper can give another.");
        }
        if (!USABLE_ID.matcher(id).matches()) {
            problems.add("The session's id is not 16 to 384 printable ASCII characters, so it may not be imported.");
        }
        return new Check(userId, SessionSettings.seconds(session.getMaxInactiveInterval()), problems);
    }

    /** Attributes can have generated names, so the number of findings is bounded. */
    private static void addFinding(Map<String, Finding> findings, String problem, @Nullable String userId) {
        boolean hasRoom = findings.size() < MAX_FINDINGS || findings.containsKey(problem);
        Finding finding = findings.computeIfAbsent(hasRoom ? problem : "Other problems, each counted.", key -> new Finding());
        finding.sessions++;
        if (userId != null && finding.exampleUsers.size() < MAX_USERS_NAMED) {
            finding.exampleUsers.add(userId.replaceAll("\\p{Cntrl}", "?"));
        }
    }

    private @Nullable String policyProblem(int longestSeconds) {
        try {
            return remote.checkTimeout(longestSeconds);
        } catch (SojournUnavailableException failure) {
            return "The policy could not be checked. " + failure.getMessage();
        }
    }
}
