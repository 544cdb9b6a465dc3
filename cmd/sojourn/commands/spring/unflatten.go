package spring

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A repository flattens an entity into fields whose names are paths:
//
//	client.ip        a nested object's property
//	roles.[0]        a list's element
//	prefs.[a.b]      a map's entry, whose key may hold dots
//	prefs.[n]._class the Java type of a value whose declared type does not tell

// pathStep matches a path's first step, and the dot after it.
var pathStep = regexp.MustCompile(`(?s)^(\[.*?\]|[^.]*)(?:\.|$)`)

// node is a step of a path. Its children are named as in the path, with any brackets.
type node struct {
	value    *string
	children map[string]*node
}

// unflatten rebuilds an entity's properties as values for JSON. Redis does not hold their types, so each leaf is a string.
func unflatten(fields map[string]string) (map[string]any, error) {
	root := &node{children: map[string]*node{}}
	for path, value := range fields {
		if !utf8.ValidString(path) {
			return nil, errors.New("the name of one of its fields is not UTF-8")
		}
		at := root
		for path != "" {
			step := pathStep.FindStringSubmatch(path)
			if at.children[step[1]] == nil {
				at.children[step[1]] = &node{children: map[string]*node{}}
			}
			at, path = at.children[step[1]], path[len(step[0]):]
		}
		at.value = &value
	}
	return root.object(), nil
}

func (n *node) json() any {
	if n.value != nil && (len(n.children) == 0 || len(n.children) == 1 && n.children[classField] != nil) {
		return leaf(*n.value)
	}
	var list []any
	for n.children[element(len(list))] != nil {
		list = append(list, nil)
	}
	if n.value != nil || len(list) < len(n.children) {
		return n.object()
	}
	for i := range list {
		list[i] = n.children[element(i)].json()
	}
	return list
}

func element(index int) string { return "[" + strconv.Itoa(index) + "]" }

func (n *node) object() map[string]any {
	object := map[string]any{}
	for name, child := range n.children {
		if strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") {
			name = name[1 : len(name)-1]
		}
		object[name] = child.json()
	}
	if n.value != nil {
		object["_value"] = leaf(*n.value)
	}
	return object
}

// leaf wraps bytes that JSON cannot hold as text. The encoder writes a []byte in Base64.
func leaf(value string) any {
	if utf8.ValidString(value) {
		return value
	}
	return map[string][]byte{"base64": []byte(value)}
}
