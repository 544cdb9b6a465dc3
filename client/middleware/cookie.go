package middleware

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

func defaultCookieName(options Options) string {
	switch {
	case options.Insecure:
		return "session"
	case options.Domain != "":
		return "__Secure-session"
	default:
		return "__Host-session"
	}
}

// checkCookie refuses the options with which a browser would silently drop the cookie.
func checkCookie(options Options) error {
	name := strings.ToLower(options.CookieName)
	hostOnly := strings.HasPrefix(name, "__host-")
	switch {
	case newCookie(Options{CookieName: options.CookieName}, "", 0).Valid() != nil:
		return fmt.Errorf("sojourn: %q cannot be the name of a cookie", options.CookieName)
	case newCookie(options, "", 0).Valid() != nil:
		return fmt.Errorf("sojourn: %q cannot be the domain of a cookie; write it as example.com", options.Domain)
	case options.Insecure && (hostOnly || strings.HasPrefix(name, "__secure-")):
		return fmt.Errorf("sojourn: browsers refuse an insecure cookie named %q", options.CookieName)
	case hostOnly && options.Domain != "":
		return fmt.Errorf("sojourn: browsers refuse a cookie named %q that has a domain", options.CookieName)
	case options.Insecure && options.SameSite == http.SameSiteNoneMode:
		return errors.New("sojourn: browsers refuse an insecure cookie with SameSite=None")
	}
	return nil
}

func newCookie(options Options, token string, maxAge int) *http.Cookie {
	return &http.Cookie{ //nolint:gosec // Secure unless the application says otherwise
		Name:     options.CookieName,
		Value:    token,
		Path:     "/",
		Domain:   options.Domain,
		MaxAge:   maxAge,
		Secure:   !options.Insecure,
		HttpOnly: true,
		SameSite: options.SameSite,
	}
}

func (s *Sessions) setCookie(w http.ResponseWriter, token string, maxAge int) {
	if w.Header().Get("Cache-Control") == "" {
		w.Header().Set("Cache-Control", "no-store")
	}
	http.SetCookie(w, newCookie(s.options, token, maxAge))
}

// cookies returns each value of the session's cookie. A browser sends several
// when it holds that name for more than one path or domain.
func (s *Sessions) cookies(r *http.Request) (values []string) {
	for _, cookie := range r.CookiesNamed(s.options.CookieName) {
		values = append(values, cookie.Value)
	}
	return values
}
