package gateway

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const (
	// checkHeaderBytes is the room for the identity headers. nginx reads 4 KiB of an answer, with its status and other headers.
	checkHeaderBytes = 3800
	omittedHeader    = "X-Auth-Request-Groups-Omitted"
)

// setIdentity sets every identity header, even an empty one, so that a proxy overwrites what a client has sent.
// The headers take at most room bytes. If not all groups fit, those that the rules name go first.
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

	groups, omitted := joinGroups(v.Profile.Groups, room)
	if omitted > 0 {
		groups, omitted = joinGroups(namedFirst(v.Profile.Groups, append([]Rule{g.Rule}, asked...)), room)
	}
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

// joinGroups lists the groups that fit, each whole, and counts the others.
func joinGroups(groups []string, room int) (_ string, omitted int) {
	var joined strings.Builder
	for _, group := range groups {
		if joined.Len()+len(group) < room {
			group = strings.ReplaceAll(wire.EscapeHeader(group), ",", "%2C")
		}
		if joined.Len()+len(group) >= room {
			omitted++
			continue
		}
		if joined.Len() > 0 {
			joined.WriteByte(',')
		}
		joined.WriteString(group)
	}
	return joined.String(), omitted
}

func namedFirst(groups []string, rules []Rule) []string {
	var named, others []string
	for _, group := range groups {
		if slices.ContainsFunc(rules, func(rule Rule) bool { return slices.Contains(rule.Groups, group) }) {
			named = append(named, group)
		} else {
			others = append(others, group)
		}
	}
	return append(named, others...)
}
