package manual

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// notInAnchor matches what GitHub leaves out of a heading when it makes the heading's anchor.
var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func linksAndAnchors(t *testing.T, path string) (links, anchors []string) {
	source := []byte(Read(t, path))
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	require.NoError(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			switch node := node.(type) {
			case *ast.Link:
				links = append(links, string(node.Destination))
			case *ast.Image:
				links = append(links, string(node.Destination))
			case *ast.Heading:
				title := strings.ToLower(string(node.Lines().Value(source)))
				anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-"))
			}
		}
		return ast.WalkContinue, nil
	}))
	return links, anchors
}

func TestEveryLinkWithinTheDocsResolves(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "adapters/*/*.md", "e2e/*.md", "e2e/*/*.md", "lua/*.md"} {
		found, err := filepath.Glob("../../" + pattern)
		require.NoError(t, err)
		pages = append(pages, found...)
	}
	require.Contains(t, pages, "../../README.md")

	for _, page := range pages {
		links, _ := linksAndAnchors(t, page)
		for _, link := range links {
			parsed, err := url.Parse(link)
			require.NoError(t, err, page)
			if parsed.IsAbs() {
				continue
			}
			target := page
			if parsed.Path != "" {
				target = filepath.Join(filepath.Dir(page), parsed.Path)
			}
			if _, err := os.Stat(target); assert.NoError(t, err, "%s links to %s", page, link) && parsed.Fragment != "" {
				_, anchors := linksAndAnchors(t, target)
				assert.Contains(t, anchors, parsed.Fragment, "%s links to %s", page, link)
			}
		}
	}
}
