package dev.sojourn.spring;

import org.jspecify.annotations.Nullable;

/** Asks Sojourn whether the application's policy exists, and whether it cuts a session's timeout. */
record LifetimeCheck(ApiClient api, String policy) {

    /** Returns a sentence if the policy cuts that timeout. An unknown policy is a {@link SojournUnavailableException}. */
    @Nullable String warningFor(int seconds) {
        ApiClient.Answer answer = api.send("GET", "/v1/browser/lifetime?policy=" + policy + "&seconds=" + seconds, null);
        if (answer.is("unknown_policy")) {
            throw new SojournUnavailableException(answer.status(),
                    "unknown_policy: sojourn.policy is '" + policy + "', which does not exist.");
        }
        return (String) answer.success().get("warning");
    }
}
