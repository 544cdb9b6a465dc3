package dev.sojourn.spring;

import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.ServerHttpRequest;
import org.springframework.http.server.ServerHttpResponse;
import org.springframework.http.server.ServletServerHttpRequest;
import org.springframework.web.socket.BinaryMessage;
import org.springframework.web.socket.CloseStatus;
import org.springframework.web.socket.TextMessage;
import org.springframework.web.socket.WebSocketHandler;
import org.springframework.web.socket.WebSocketMessage;
import org.springframework.web.socket.WebSocketSession;
import org.springframework.web.socket.handler.WebSocketHandlerDecorator;
import org.springframework.web.socket.server.HandshakeInterceptor;

/** Ties each of a handler's sockets to the session of its handshake. */
final class WatchedWebSocketHandler extends WebSocketHandlerDecorator implements HandshakeInterceptor {

    private static final String SESSION = WatchedWebSocketHandler.class.getName();
    /** What Spring Session sends. */
    private static final CloseStatus ENDED = CloseStatus.POLICY_VIOLATION
            .withReason("This connection was established under an authenticated HTTP Session that has expired");

    private final SessionSockets sockets;
    private final Map<String, SessionSockets.Socket> byId = new ConcurrentHashMap<>();

    WatchedWebSocketHandler(WebSocketHandler handler, SessionSockets sockets) {
        super(handler);
        this.sockets = sockets;
    }

    /** Notes the request and not its session's id, which can change until the response. */
    @Override
    public boolean beforeHandshake(ServerHttpRequest request, ServerHttpResponse response, WebSocketHandler handler,
            Map<String, Object> attributes) {
        if (request instanceof ServletServerHttpRequest servlet && servlet.getServletRequest().getSession(false) != null
                && servlet.getServletRequest().getAttribute(SessionRequest.ATTRIBUTE) instanceof SessionRequest state) {
            attributes.put(SESSION, state);
        }
        return true;
    }

    @Override
    public void afterHandshake(ServerHttpRequest request, ServerHttpResponse response, WebSocketHandler handler,
            @Nullable Exception failure) {
    }

    @Override
    public void afterConnectionEstablished(WebSocketSession webSocket) throws Exception {
        if (webSocket.getAttributes().remove(SESSION) instanceof SessionRequest state && state.current != null
                && state.current.stored != null) {
            SojournSession session = state.current;
            // Spring Session's own support closes any socket that has a principal. A guest's stays open.
            boolean closes = session.visibleUserId() != null
                    || webSocket.getPrincipal() != null && webSocket.getAttributes().containsKey("SPRING.SESSION.ID");
            SessionSockets.Socket socket = new SessionSockets.Socket(session.stored.id(), session.writer.visit.handle() == null,
                    state.touch, closes ? () -> close(webSocket) : () -> { });
            byId.put(webSocket.getId(), socket);
            sockets.open.add(socket);
        }
        super.afterConnectionEstablished(webSocket);
    }

    /** Pongs and STOMP's heartbeats are no activity, since a browser sends them by itself. */
    @Override
    public void handleMessage(WebSocketSession webSocket, WebSocketMessage<?> message) throws Exception {
        SessionSockets.Socket socket = byId.get(webSocket.getId());
        if (socket != null && (message instanceof TextMessage text && !text.getPayload().isBlank()
                || message instanceof BinaryMessage && message.getPayloadLength() > "\r\n".length())) {
            socket.markActive();
        }
        super.handleMessage(webSocket, message);
    }

    @Override
    public void afterConnectionClosed(WebSocketSession webSocket, CloseStatus status) throws Exception {
        SessionSockets.Socket socket = byId.remove(webSocket.getId());
        if (socket != null) {
            sockets.open.remove(socket);
        }
        super.afterConnectionClosed(webSocket, status);
    }

    private static void close(WebSocketSession webSocket) {
        try {
            webSocket.close(ENDED);
        } catch (IOException | IllegalStateException closedAlready) {
            LogFactory.getLog(WatchedWebSocketHandler.class).debug("A socket did not close cleanly.", closedAlready);
        }
    }
}
