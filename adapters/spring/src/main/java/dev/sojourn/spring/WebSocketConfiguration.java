package dev.sojourn.spring;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.web.servlet.handler.AbstractUrlHandlerMapping;
import org.springframework.web.servlet.handler.SimpleUrlHandlerMapping;
import org.springframework.web.socket.WebSocketHandler;
import org.springframework.web.socket.server.HandshakeInterceptor;
import org.springframework.web.socket.server.support.WebSocketHttpRequestHandler;
import org.springframework.web.socket.sockjs.support.SockJsHttpRequestHandler;
import org.springframework.web.socket.sockjs.transport.TransportHandlingSockJsService;

/** Watches every WebSocket and SockJS endpoint that Spring maps, whether it has a plain handler or STOMP's. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = {"org.springframework.web.socket.WebSocketHandler",
    "org.springframework.web.servlet.handler.AbstractUrlHandlerMapping"})
@Import(SessionSockets.class)
class WebSocketConfiguration {

    @Bean
    SmartInitializingSingleton sojournSocketWatcher(ApplicationContext context, SessionSockets sockets) {
        return () -> context.getBeansOfType(AbstractUrlHandlerMapping.class).values().stream()
                .flatMap(WebSocketConfiguration::endpointsOf).distinct().forEach(endpoint -> {
                    if (endpoint instanceof WebSocketHttpRequestHandler plain) {
                        plain.setHandshakeInterceptors(watch(plain, "wsHandler", plain.getHandshakeInterceptors(), sockets));
                    } else if (endpoint instanceof SockJsHttpRequestHandler sockJs
                            && sockJs.getSockJsService() instanceof TransportHandlingSockJsService service) {
                        service.setHandshakeInterceptors(watch(sockJs, "webSocketHandler", service.getHandshakeInterceptors(), sockets));
                    }
                });
    }

    /** The handler map lacks the endpoints at the root and at any path, and Spring 7 has no getter for the second. */
    private static Stream<Object> endpointsOf(AbstractUrlHandlerMapping mapping) {
        List<Object> endpoints = new ArrayList<>(mapping.getHandlerMap().values());
        endpoints.add(mapping.getRootHandler());
        if (mapping instanceof SimpleUrlHandlerMapping simple) {
            endpoints.addAll(simple.getUrlMap().values());
        }
        return endpoints.stream();
    }

    /** Wraps an endpoint's handler, for which Spring has no setter, and returns the interceptors that the endpoint then needs. */
    private static List<HandshakeInterceptor> watch(Object endpoint, String handlerField, List<HandshakeInterceptor> interceptors,
            SessionSockets sockets) {
        DirectFieldAccessor fields = new DirectFieldAccessor(endpoint);
        WatchedWebSocketHandler watched = new WatchedWebSocketHandler((WebSocketHandler) fields.getPropertyValue(handlerField), sockets);
        fields.setPropertyValue(handlerField, watched);
        return Stream.concat(interceptors.stream(), Stream.of(watched)).toList();
    }
}
