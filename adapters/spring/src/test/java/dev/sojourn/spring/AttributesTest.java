package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.annotation.PreDestroy;
import jakarta.servlet.FilterChain;
import java.io.File;
import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.rmi.MarshalledObject;
import java.security.KeyStore;
import java.security.cert.X509Certificate;
import java.time.DayOfWeek;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Date;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.management.BadAttributeValueExpException;
import javax.naming.Reference;
import org.hibernate.collection.spi.PersistentSet;
import org.junit.jupiter.api.Test;
import org.springframework.aop.target.HotSwappableTargetSource;
import org.springframework.security.core.context.SecurityContext;
import org.springframework.security.core.context.SecurityContextImpl;
import org.springframework.security.web.authentication.preauth.PreAuthenticatedAuthenticationToken;
import org.springframework.test.util.ReflectionTestUtils;
import org.springframework.validation.BeanPropertyBindingResult;
import org.springframework.web.filter.RequestContextFilter;
import org.springframework.web.servlet.FlashMap;

class AttributesTest {

    private static final TokenMask NO_MASK = new TokenMask(List.of());

    public record Cart(String item) implements Serializable {
    }

    static class Basket implements Serializable {

        int items;

        @PreDestroy
        void release() {
            items = 0;
        }
    }

    private static AttributeCodec codec(String... allowed) {
        return new AttributeCodec("spring", new FilteredJavaSerializer(List.of(allowed), AttributesTest.class.getClassLoader()));
    }

    /** Returns a loaded collection of an entity. Hibernate's own constructor for that needs a database session. */
    static PersistentSet<String> jpaSetOf(String element) {
        PersistentSet<String> loaded = new PersistentSet<>();
        ReflectionTestUtils.setField(loaded, "set", new HashSet<>(Set.of(element)));
        ReflectionTestUtils.setField(loaded, "initialized", true);
        return loaded;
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
    void whatSpringAndJpaPutInASessionIsStored() throws Exception {
        BeanPropertyBindingResult errors = new BeanPropertyBindingResult(new Cart("tea"), "cart");
        errors.rejectValue("item", "soldOut");
        FlashMap flash = new FlashMap();
        flash.put("errors", errors);
        PersistentSet<String> roles = jpaSetOf("ADMIN");
        KeyStore trusted = KeyStore.getInstance(new File(System.getProperty("java.home"), "lib/security/cacerts"), (char[]) null);
        X509Certificate certificate = (X509Certificate) trusted.getCertificate(trusted.aliases().nextElement());
        SecurityContext login = new SecurityContextImpl(new PreAuthenticatedAuthenticationToken(Servers.newUser(), certificate, List.of()));

        Servers.application().run(context -> {
            String token = Servers.tokenAfter(context, null, request -> {
                request.getSession().setAttribute("flash", flash);
                request.getSession().setAttribute("roles", roles);
                request.getSession().setAttribute(SessionSettings.CONTEXT, login);
            });
            Servers.serve(context, token, Servers.page(request -> {
                assertThat(request.getSession().getAttribute("flash")).isEqualTo(flash);
                assertThat(request.getSession().getAttribute("roles")).isInstanceOf(PersistentSet.class).isEqualTo(Set.of("ADMIN"));
                assertThat(request.getSession().getAttribute(SessionSettings.CONTEXT)).isEqualTo(login);
            }));
        });
    }

    @Test
    void aSessionScopedBeanWithADestroyMethodKeepsItsState() {
        Servers.application().withBean("basket", Basket.class, Basket::new, definition -> definition.setScope("session")).run(context -> {
            List<Integer> counts = new ArrayList<>();
            FilterChain page = (request, response) -> new RequestContextFilter().doFilter(request, response,
                    Servers.page(inner -> counts.add(++context.getBean(Basket.class).items)));
            String token = Servers.serve(context, null, page).getCookie("SESSION").getValue();
            Servers.serve(context, token, page);
            Servers.serve(context, token, page);

            assertThat(counts).containsExactly(1, 2, 3);
            assertThat(Servers.storedText(token)).contains("DisposableBeanAdapter");
        });
    }

    @Test
    void aKnownGadgetClassIsNeitherWrittenNorReadUnlessItIsAllowed() throws Exception {
        for (Object gadget : List.of(new BadAttributeValueExpException("x"), new MarshalledObject<>("x"),
                new HotSwappableTargetSource("x"), new Reference("x"))) {
            AttributeCodec allowing = codec(gadget.getClass().getName());
            Object stored = allowing.encode("cart", List.of(gadget), NO_MASK);
            assertThat((List<?>) allowing.decode("cart", stored, NO_MASK)).hasExactlyElementsOfTypes(gadget.getClass());

            assertThat(codec().decode("cart", stored, NO_MASK)).isNull();
            assertThatThrownBy(() -> codec().encode("cart", List.of(gadget), NO_MASK))
                    .hasMessageContainingAll("'cart'", gadget.getClass().getName(), "sojourn.allowed-classes");
        }
    }

    @Test
    void aValueThatCouldNotBeReadIsNotWritten() {
        Object deep = Stream.<Object>iterate("tea", inner -> new Object[] {inner}).skip(600).findFirst().orElseThrow();
        assertThatThrownBy(() -> codec().encode("cart", deep, NO_MASK)).hasMessageContainingAll("'cart'", "500 levels");
        assertThatThrownBy(() -> codec("!dev.sojourn.**").encode("cart", new Cart("tea"), NO_MASK))
                .hasMessageContainingAll("'cart'", Cart.class.getName());
        assertThatThrownBy(() -> codec().encode("cart", new Object(), NO_MASK))
                .hasMessageContainingAll("'cart'", "NotSerializableException");
    }

    @Test
    void anArrayCannotClaimMoreMemoryThanItsBytesCouldFill() throws Exception {
        AttributeSerializer serializer = codec().serializer();
        assertThat((byte[]) serializer.deserialize(serializer.serialize(new byte[2_000_000]))).hasSize(2_000_000);

        byte[] empty = serializer.serialize(new long[0]);
        ByteBuffer.wrap(empty).putInt(empty.length - Integer.BYTES, 2_000_000);
        assertThatThrownBy(() -> serializer.deserialize(empty)).hasMessageContaining("arrays are too long");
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
