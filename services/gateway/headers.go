package gateway

import (
	"net/http"
	"strconv"

	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const (
	// checkHeaderBytes is the room for the identity headers. nginx reads 4 KiB of an answer, with its status and other headers.
	checkHeaderBytes = 3800
	omittedHeader    = "X-Auth-Request-Groups-Omitted"
)

// setIdentity sets every identity header, even an empty one, so that a proxy overwrites what a client has sent.
// The headers take at most room bytes.
func (g *Gateway) setIdentity(header http.Header, v visitor, asked []Rule, room int) {
	user := wire.EscapeHeader(v.Session.UserID)
	for _, field := range [...]struct{ name, value string }{
		{"X-Auth-Request-User", user},
		{"X-Auth-Request-Email", wire.EscapeHeader(v.Profile.Email)},
		{"X-Auth-Request-Preferred-Username", wire.EscapeHeader(v.Profile.Username)},
		{"X-Session-Id", string(v.Session.ID)},
		{"X-Session-User", user},
		{"X-Session-Policy", v.Session.Policy},
	} {
		header[field.name] = []string{field.value}
		room -= len(field.name) + len(field.value) + len(": \r\n")
	}
	room -= len("X-Auth-Request-Groups: \r\n" + omittedHeader + ": unknown\r\n")

	groups, omitted := v.Profile.Groups.fit(room, append([]Rule{g.Rule}, asked...))
	header["X-Auth-Request-Groups"] = []string{groups}
	switch {
	case v.Profile.GroupsWithheld:
		header[omittedHeader] = []string{"unknown"}
	case omitted > 0:
		header[omittedHeader] = []string{strconv.Itoa(omitted)}
	default:
		header[omittedHeader] = []string{""}
	}
}
