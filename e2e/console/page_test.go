//go:build signin

package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

// member is a member of staff who speaks plain HTTP.
type member struct {
	*provider.Browser
	t *testing.T
}

func (s *site) signIn(t *testing.T, name string) member {
	t.Helper()
	m := member{provider.NewBrowser(name), t}
	m.open(s.url + "/realms/default/policies").want(http.StatusOK)
	return m
}

func (m member) open(address string) page {
	m.t.Helper()
	return m.parse(m.Open(address))
}

func (m member) post(address string, fields url.Values) page {
	m.t.Helper()
	return m.parse(m.Post(address, fields))
}

func (m member) search(r realm, text string) page {
	m.t.Helper()
	return m.post(r.url+"/search", url.Values{"q": {text}})
}

// await opens a page until one of its parts has a text.
func (m member) await(address, selector, text string) (p page) {
	m.t.Helper()
	harness.Await(m.t, selector+" to say "+text, func() bool {
		p = m.open(address)
		return strings.Contains(p.text(selector), text)
	})
	return p
}

func (m member) parse(loaded provider.Page, err error) page {
	m.t.Helper()
	require.NoError(m.t, err)
	root, err := html.Parse(strings.NewReader(loaded.Body))
	require.NoError(m.t, err)
	return page{loaded, m, root}
}

// page is a page that a member has loaded.
type page struct {
	provider.Page
	by   member
	root *html.Node
}

func (p page) want(status int) page {
	p.by.t.Helper()
	require.Equal(p.by.t, status, p.Status, "%s: %s", p.URL, p.text("main"))
	return p
}

// find understands a list of #id, .class and tag, each of which is inside the one before.
func (p page) find(selector string) []*html.Node {
	found := []*html.Node{p.root}
	for part := range strings.FieldsSeq(selector) {
		var inner []*html.Node
		for _, outer := range found {
			for node := range outer.Descendants() {
				hasClass := part[0] == '.' && slices.Contains(strings.Fields(attribute(node, "class")), part[1:])
				if node.Type == html.ElementNode && (hasClass || part == node.Data || part == "#"+attribute(node, "id")) {
					inner = append(inner, node)
				}
			}
		}
		found = inner
	}
	return found
}

func attribute(node *html.Node, name string) string {
	for _, a := range node.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

func textOf(node *html.Node) string {
	var text strings.Builder
	for inner := range node.Descendants() {
		if inner.Type == html.TextNode {
			text.WriteString(inner.Data)
		}
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func (p page) texts(selector string) (texts []string) {
	for _, node := range p.find(selector) {
		texts = append(texts, textOf(node))
	}
	return texts
}

func (p page) text(selector string) string { return strings.Join(p.texts(selector), " ") }

// follow opens the link with a text, if there is one.
func (p page) follow(text string) (page, bool) {
	p.by.t.Helper()
	for _, link := range p.find("main a") {
		if textOf(link) == text {
			base, _ := url.Parse(p.URL)
			target, err := base.Parse(attribute(link, "href"))
			require.NoError(p.by.t, err)
			return p.by.open(target.String()).want(http.StatusOK), true
		}
	}
	return page{}, false
}

// filled returns the fields of a confirmation, with a note.
func (p page) filled(note string) url.Values {
	p.by.t.Helper()
	require.NotEmpty(p.by.t, p.find("#confirm"), "%s: %s", p.URL, p.text("main"))
	fields := url.Values{"note": {note}}
	for _, input := range p.find("#confirm input") {
		fields.Set(attribute(input, "name"), attribute(input, "value"))
	}
	for _, option := range p.find("#duration option") {
		if slices.ContainsFunc(option.Attr, func(a html.Attribute) bool { return a.Key == "selected" }) {
			fields.Set("duration", attribute(option, "value"))
		}
	}
	return fields
}

func (p page) confirm(note string) page {
	p.by.t.Helper()
	return p.by.post(p.URL, p.filled(note))
}
