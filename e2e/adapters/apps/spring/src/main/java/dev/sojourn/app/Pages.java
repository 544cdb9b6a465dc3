package dev.sojourn.app;

import com.fasterxml.jackson.jr.ob.JSON;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import java.io.IOException;
import java.security.Principal;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.boot.json.JsonParser;
import org.springframework.boot.json.JsonParserFactory;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** The routes that know nothing of where sessions are kept. */
@RestController
class Pages {

    private static final JsonParser JSON = JsonParserFactory.getJsonParser();

    /** Ends a request as its parameter "then" asks. */
    static void finish(HttpServletRequest request, HttpServletResponse response) throws IOException {
        String then = request.getParameter("then");
        if ("crash".equals(then)) {
            throw new IllegalStateException("The test asked for a crash.");
        } else if ("redirect".equals(then)) {
            response.sendRedirect("/me");
        } else {
            response.setStatus(204);
        }
    }

    private static Object parse(String value) {
        return JSON.parseList("[" + value + "]").get(0);
    }

    @GetMapping("/id")
    String id(HttpServletRequest request) {
        HttpSession session = request.getSession(false);
        return session == null ? "" : session.getId();
    }

    @GetMapping("/plain")
    String plain() {
        return "ok";
    }

    @GetMapping({"/me", "/passive/me"})
    Map<String, Object> me(HttpServletRequest request) {
        Map<String, Object> attributes = new HashMap<>();
        HttpSession session = request.getSession(false);
        if (session != null) {
            Collections.list(session.getAttributeNames()).stream().filter(name -> name.startsWith("my_"))
                    .forEach(name -> attributes.put(name, session.getAttribute(name)));
        }
        Map<String, Object> me = new HashMap<>(Map.of("attributes", attributes));
        me.put("user", request.getRemoteUser());
        return me;
    }

    @GetMapping("/private")
    String user(Principal user) {
        return user.getName();
    }

    @PostMapping({"/set", "/passive/set"})
    void set(HttpServletRequest request, HttpServletResponse response, @RequestParam String name, @RequestParam String value)
            throws IOException {
        request.getSession().setAttribute(name, parse(value));
        finish(request, response);
    }

    @PostMapping("/append")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    @SuppressWarnings("unchecked")
    void append(HttpSession session, @RequestParam String name, @RequestParam String value) {
        ((List<Object>) session.getAttribute(name)).add(parse(value));
    }

    @PostMapping("/destroy")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    void destroy(HttpSession session) {
        session.invalidate();
    }

    @PostMapping("/remove")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    void remove(HttpServletRequest request, @RequestParam String name) {
        HttpSession session = request.getSession(false);
        if (session != null) {
            session.removeAttribute(name);
        }
    }

    @PostMapping("/set-unserializable")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    void setUnserializable(HttpSession session, @RequestParam String name) {
        session.setAttribute(name, new Object());
    }

    @PostMapping("/stream")
    void stream(HttpSession session, @RequestParam String name, @RequestParam String value, HttpServletResponse response)
            throws IOException {
        session.setAttribute(name, parse(value));
        response.getWriter().write("first\n");
        response.flushBuffer();
        response.getWriter().write("last\n");
    }

    @PostMapping("/logout-and-set")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    void logOutAndSet(HttpServletRequest request, @RequestParam String name, @RequestParam String value) throws ServletException {
        request.logout();
        request.getSession().setAttribute(name, parse(value));
    }

    @PostMapping("/remember-cookie")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    void rememberCookie(HttpServletRequest request) {
        request.getSession().setAttribute("my_header", request.getHeader("Cookie"));
    }

    @PostMapping("/change-id")
    void changeId(HttpServletRequest request, HttpServletResponse response) throws IOException {
        request.changeSessionId();
        finish(request, response);
    }

    @PostMapping("/timeout")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    void timeout(HttpSession session, @RequestParam int seconds) {
        session.setMaxInactiveInterval(seconds);
    }
}
