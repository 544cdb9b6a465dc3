package dev.sojourn.spring;

import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;

/**
 * Keeps a browser's tokens out of stored values, where Sojourn cannot see them. A token's stand-in is its digest, so
 * only a request that has the token can restore it. It is as long as the token, so a serialized value stays valid.
 */
record TokenMask(List<String> secrets) {

    String hide(String text) {
        return secrets.stream().filter(text::contains).reduce(text, (hidden, secret) -> hidden.replace(secret, standIn(secret)));
    }

    String restore(String text) {
        return secrets.stream().reduce(text, (restored, secret) -> restored.replace(standIn(secret), secret));
    }

    String erase(String text) {
        return secrets.stream().reduce(text, (erased, secret) -> erased.replace(secret, ""));
    }

    private static String standIn(String secret) {
        try {
            byte[] hash = MessageDigest.getInstance("SHA-256").digest(("sojourn-mask:" + secret).getBytes(StandardCharsets.UTF_8));
            return HexFormat.of().formatHex(hash).repeat(secret.length() / hash.length + 1).substring(0, secret.length());
        } catch (NoSuchAlgorithmException impossible) {
            throw new IllegalStateException(impossible);
        }
    }
}
