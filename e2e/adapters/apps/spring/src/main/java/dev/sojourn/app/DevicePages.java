package dev.sojourn.app;

import dev.sojourn.spring.SojournDevices;
import dev.sojourn.spring.SojournLogin;
import jakarta.servlet.http.HttpServletRequest;
import java.util.List;
import org.springframework.context.annotation.Profile;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;

/** The routes that use the starter's helpers. */
@RestController
@Profile("!redis & !none")
class DevicePages {

    private final SojournDevices devices;
    private final SojournLogin login;

    DevicePages(SojournDevices devices, SojournLogin login) {
        this.devices = devices;
        this.login = login;
    }

    @PostMapping("/second-factor")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    void secondFactor(HttpServletRequest request, @RequestParam String method) {
        login.recordSecondFactor(request, method);
        request.getSession().setAttribute("my_verified", true);
    }

    @GetMapping("/devices")
    List<SojournDevices.Device> list(HttpServletRequest request) {
        return devices.list(request);
    }

    @PostMapping("/logout-others")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    void logOutOthers(HttpServletRequest request) {
        devices.logOutOthers(request);
    }

    @PostMapping("/logout-everywhere")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    void logOutEverywhere(HttpServletRequest request) {
        devices.logOutEverywhere(request);
    }
}
