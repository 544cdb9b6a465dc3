package provider

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/html"
)

type form struct {
	method string
	action *url.URL
	fields url.Values
}

// firstForm finds the first form of the page at address, with the values of its inputs.
func firstForm(address *url.URL, body string) (form, bool) {
	if !strings.Contains(body, "<form") {
		return form{}, false
	}
	document, err := html.Parse(strings.NewReader(body))
	if err != nil {
		return form{}, false
	}
	for node := range document.Descendants() {
		if node.Type != html.ElementNode || node.Data != "form" {
			continue
		}
		fields := url.Values{}
		for child := range node.Descendants() {
			if name := attribute(child, "name"); child.Data == "input" && name != "" {
				fields.Add(name, attribute(child, "value"))
			}
		}
		method := cmp.Or(strings.ToUpper(attribute(node, "method")), http.MethodGet)
		action, err := address.Parse(attribute(node, "action"))
		return form{method: method, action: action, fields: fields}, err == nil
	}
	return form{}, false
}

func attribute(node *html.Node, name string) string {
	for _, attr := range node.Attr {
		if attr.Key == name {
			return attr.Val
		}
	}
	return ""
}

// submit returns the request that sends the form from the given page.
func (f form) submit(from *url.URL) step {
	request := step{method: f.method, from: from, site: "same-origin"}
	target := *f.action
	if f.method == http.MethodGet {
		target.RawQuery = f.fields.Encode()
	} else {
		request.body = f.fields.Encode()
	}
	return request.to(&target)
}
