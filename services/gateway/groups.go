package gateway

import (
	"net/url"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/wire"
)

// groupList is a user's groups as a header has them: escaped, with commas between them.
// Sessions store this form, so that a check need not take hundreds of names apart.
type groupList string

func escapeGroup(name string) string { return strings.ReplaceAll(wire.EscapeHeader(name), ",", "%2C") }

// groupListOf takes names that are not empty.
func groupListOf(names []string) groupList {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = escapeGroup(name)
	}
	return groupList(strings.Join(escaped, ","))
}

func (l groupList) names() []string {
	names := []string{}
	for escaped := range strings.FieldsFuncSeq(string(l), func(r rune) bool { return r == ',' }) {
		name, _ := url.PathUnescape(escaped) // escapeGroup wrote it
		names = append(names, name)
	}
	return names
}

func (l groupList) has(name string) bool {
	return name != "" && strings.Contains(","+string(l)+",", ","+escapeGroup(name)+",")
}

// fit returns as many whole groups as take at most room bytes, and counts the rest.
// If some must go, those that the rules name come first.
func (l groupList) fit(room int, rules []Rule) (header string, omitted int) {
	if len(l) <= room || l == "" {
		return string(l), 0
	}
	named, others := "", ","+string(l)+","
	for _, rule := range rules {
		for _, name := range rule.Groups {
			if before, after, found := strings.Cut(others, ","+escapeGroup(name)+","); found {
				named, others = named+","+escapeGroup(name), before+","+after
			}
		}
	}
	all := named + others // it begins and ends with a comma
	end := strings.LastIndexByte(all[:max(room, 0)+2], ',')
	return strings.TrimPrefix(all[:end], ","), strings.Count(all[end+1:], ",")
}
