package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.DayOfWeek;
import java.time.Instant;
import java.util.Date;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.springframework.web.servlet.FlashMap;

class AttributesTest {

    private static final TokenMask NO_MASK = new TokenMask(List.of());

    private record Cart(String item) implements Serializable {
    }

    private static AttributeCodec codec(String... allowed) {
        return new AttributeCodec("spring", new FilteredJavaSerializer(List.of(allowed), AttributesTest.class.getClassLoader()));
    }

    @Test
    void valuesComeBackInTheirOwnClass() {
        FlashMap flash = new FlashMap();
        flash.put("message", "Saved");
        flash.addTargetRequestParam("page", "2");
        List<Object> values = List.of("", "zoë <\0> 🛒", "half \uD83D", true, 1, 1L, 1L << 53 | 1, (short) 1, (byte) 1, 1.0, -0.0, 1e300,
                Double.NaN, 0.1f, new BigDecimal("1.10"), BigInteger.ONE, 'c', Instant.EPOCH, UUID.randomUUID(), Locale.UK, List.of(1L),
                Map.of("@type", "Long"), new Date(0), new CopyOnWriteArrayList<>(List.of(flash)), DayOfWeek.MONDAY);
        Servers.application().run(context -> {
            SojournSessionRepository repository = context.getBean(SojournSessionRepository.class);
            SojournSession session = repository.createSession();
            IntStream.range(0, values.size()).forEach(i -> session.setAttribute("value" + i, values.get(i)));
            repository.save(session);

            SojournSession found = repository.findById(session.getId());
            assertThat(IntStream.range(0, values.size()).mapToObj(i -> found.<Object>getAttribute("value" + i))).isEqualTo(values);
            assertThat(found.stored.attributes()).containsEntry("spring:value3", true).containsEntry("spring:value6", 1L << 53 | 1);
        });
    }

    @Test
    void aClassThatIsNotAllowedIsNeitherWrittenNorRead() {
        Object stored = codec("dev.sojourn.**").encode("cart", new Cart("tea"), NO_MASK);
        assertThat(codec("dev.sojourn.**").decode("cart", stored, NO_MASK)).isEqualTo(new Cart("tea"));

        assertThat(codec().decode("cart", stored, NO_MASK)).isNull();
        assertThatThrownBy(() -> codec().encode("cart", List.of(new Cart("tea")), NO_MASK))
                .hasMessageContainingAll("'cart'", Cart.class.getName(), "sojourn.allowed-classes");
        assertThatThrownBy(() -> codec().encode("cart", new Object(), NO_MASK))
                .hasMessageContainingAll("'cart'", "NotSerializableException");
    }

    @Test
    void aValueThatIsDamagedCountsAsAbsent() {
        for (String type : List.of("serialized", "Long", "BigDecimal")) {
            assertThat(codec().decode("cart", Map.of("@type", type, "value", "AAAA"), NO_MASK)).isNull();
        }
    }

    @Test
    void theLargestAttributeIsBlamedWhenTheSessionIsFull() {
        Servers.application().run(context -> {
            SojournSessionRepository repository = context.getBean(SojournSessionRepository.class);
            SojournSession session = repository.createSession();
            session.setAttribute("first", "x".repeat(40_000));
            repository.save(session);

            session.setAttribute("small", 1);
            session.setAttribute("second", "x".repeat(40_000));
            assertThatThrownBy(() -> repository.save(session)).hasMessageContaining("'second'");
            assertThat(repository.findById(session.getId()).getAttributeNames()).containsExactly("first");
        });
    }
}
