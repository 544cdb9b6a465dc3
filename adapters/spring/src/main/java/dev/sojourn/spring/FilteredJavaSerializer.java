package dev.sojourn.spring;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InvalidClassException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ConfigurableObjectInputStream;

/** Java serialization, as in Spring Session's stores. It refuses the classes that known deserialization attacks are built from. */
final class FilteredJavaSerializer implements AttributeSerializer {

    /** Classes that run code, reach the network or write files, or that read a nested stream which no filter sees. */
    private static final List<String> GADGETS = List.of(
            "com.sun.org.apache.xalan.**", "com.sun.org.apache.xpath.**", "com.sun.org.apache.bcel.**", "com.sun.rowset.JdbcRowSetImpl",
            "com.sun.jndi.**", "com.sun.jmx.**", "sun.rmi.**", "sun.print.**", "java.rmi.MarshalledObject", "java.rmi.server.RemoteObject",
            "java.security.SignedObject", "javax.management.BadAttributeValueExpException", "javax.management.remote.**",
            "javax.naming.Reference", "javax.swing.UIDefaults*", "javax.swing.event.EventListenerList",
            "org.apache.commons.collections.functors.*", "org.apache.commons.collections4.functors.*",
            "org.apache.commons.beanutils.BeanComparator", "org.apache.commons.beanutils2.BeanComparator",
            "org.apache.commons.fileupload.disk.*", "org.apache.xalan.**", "org.apache.xpath.**", "org.apache.myfaces.view.facelets.el.*",
            "org.apache.wicket.util.upload.*", "org.apache.click.control.Column*", "org.aspectj.weaver.tools.cache.*",
            "org.codehaus.groovy.runtime.ConvertedClosure", "org.codehaus.groovy.runtime.MethodClosure",
            "org.hibernate.engine.spi.TypedValue", "org.hibernate.property.access.spi.GetterMethodImpl",
            "org.jboss.interceptor.**", "org.jboss.weld.interceptor.**", "org.mozilla.javascript.**", "org.python.core.*",
            "org.springframework.aop.aspectj.AbstractAspectJAdvice", "org.springframework.aop.target.HotSwappableTargetSource",
            "org.springframework.transaction.jta.JtaTransactionManager", "com.mchange.v2.**", "com.rometools.rome.feed.impl.*",
            "com.sun.syndication.feed.impl.*", "com.vaadin.data.util.NestedMethodProperty", "bsh.**", "clojure.inspector*",
            "clojure.core$*", "clojure.main$*");
    private static final int MAX_DEPTH = 500;
    /** A stream states an array's length before its content, so a few bytes could ask for any amount of memory. */
    private static final int ELEMENTS_PER_BYTE = 8;
    private static final int SPARE_ELEMENTS = 100_000;
    private static final ObjectInputFilter REJECT_GADGETS = ObjectInputFilter.Config.createFilter("!" + String.join(";!", GADGETS));

    /** Null if the application has no patterns. */
    private final @Nullable ObjectInputFilter configured;
    private final ClassLoader classLoader;
    /** Every request reads a security context, and matching the patterns anew would add a third to that time. */
    private final Map<Class<?>, ObjectInputFilter.Status> gadgetChecks = new ConcurrentHashMap<>();

    /** The patterns come before the built-in ones, so they can allow any class, and with "!" forbid any. */
    FilteredJavaSerializer(List<String> patterns, ClassLoader classLoader) {
        try {
            this.configured = ObjectInputFilter.Config.createFilter(String.join(";", patterns));
        } catch (IllegalArgumentException malformed) {
            throw new SettingException("Correct sojourn.allowed-classes: " + malformed.getMessage() + ".");
        }
        this.classLoader = classLoader;
    }

    /** Reads the value back, so that one which cannot be read fails the request that stores it, and is not lost later. */
    @Override
    public byte[] serialize(Object value) throws IOException {
        ByteArrayOutputStream buffer = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(buffer)) {
            out.writeObject(value);
        }
        byte[] bytes = buffer.toByteArray();
        deserialize(bytes);
        return bytes;
    }

    @Override
    public @Nullable Object deserialize(byte[] bytes) throws IOException {
        try (ObjectInputStream in = new ConfigurableObjectInputStream(new ByteArrayInputStream(bytes), classLoader)) {
            ObjectInputFilter jvmWide = in.getObjectInputFilter();
            in.setObjectInputFilter(ObjectInputFilter.merge(new StreamFilter(bytes.length), jvmWide));
            return in.readObject();
        } catch (InvalidClassException failure) {
            throw failure.getCause() instanceof IllegalArgumentException refusal ? new IOException(refusal.getMessage()) : failure;
        } catch (ClassNotFoundException missing) {
            throw new IOException(missing);
        }
    }

    /** Checks one stream. It refuses by throwing, because a plain rejection does not tell the reader why. */
    private final class StreamFilter implements ObjectInputFilter {

        private long elementsLeft;

        StreamFilter(int streamBytes) {
            elementsLeft = SPARE_ELEMENTS + (long) ELEMENTS_PER_BYTE * streamBytes;
        }

        @Override
        public Status checkInput(FilterInfo info) {
            elementsLeft -= Math.max(0, info.arrayLength());
            if (elementsLeft < 0 || info.depth() > MAX_DEPTH) {
                throw new IllegalArgumentException(elementsLeft < 0 ? "its arrays are too long" : "it has over " + MAX_DEPTH + " levels");
            }
            Status status = configured == null ? Status.UNDECIDED : configured.checkInput(info);
            if (status == Status.UNDECIDED && info.serialClass() != null) {
                status = gadgetChecks.computeIfAbsent(info.serialClass(), type -> REJECT_GADGETS.checkInput(info));
            }
            if (status == Status.REJECTED) {
                throw new IllegalArgumentException((info.serialClass() == null ? "it" : info.serialClass().getTypeName())
                        + " is refused as unsafe; see sojourn.allowed-classes");
            }
            return status;
        }
    }
}
