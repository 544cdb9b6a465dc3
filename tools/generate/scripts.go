package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"go/format"
	"maps"
	"slices"
	"strings"
	"text/template"
)

// types gives each type that a header may name its Go type, and the code that turns %s into an
// argument and a reply's item into a value. A list may only be the last input.
var types = map[string]struct{ Go, encode, decode string }{
	"string":     {"string", "%s", "as[string](%s)"},
	"id":         {"session.ID", "string(%s)", "toID(%s)"},
	"int":        {"int", "%s", "toInt(%s)"},
	"bool":       {"bool", "%s", "toInt(%s) == 1"},
	"time":       {"session.Time", "int64(%s)", "session.Time(as[int64](%s))"},
	"duration":   {"time.Duration", "%s.Milliseconds()", "toDuration(%s)"},
	"[]string":   {"[]string", "%s", "list[string](%s)"},
	"[]id":       {"[]session.ID", "%s", "each(%s, toID)"},
	"[]int":      {"[]int", "", "each(%s, toInt)"},
	"[]duration": {"[]time.Duration", "", "each(%s, toDuration)"},
	"[][]string": {"[][]string", "", "each(%s, list[string])"},
}

//go:embed scripts.go.tmpl
var functionsTemplate string

// scriptFunctions returns the Go file for the scripts, which it takes by their names.
func scriptFunctions(scripts map[string]string) ([]byte, error) {
	var headers []header
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		h, err := parseHeader(name, scripts[name])
		if err != nil {
			return nil, fmt.Errorf("%s.lua: %w", name, err)
		}
		headers = append(headers, h)
	}
	var text bytes.Buffer
	err := template.Must(template.New("").Funcs(template.FuncMap{
		"exported": exported, "arguments": arguments,
		"private": func(name string) string { return name[:1] + exported(name)[1:] },
		"goType":  func(f field) string { return types[f.Type].Go },
		"decode":  func(f field, i int) string { return fmt.Sprintf(types[f.Type].decode, fmt.Sprintf("values.at(%d)", i)) },
	}).Parse(functionsTemplate)).Execute(&text, headers)
	if err != nil {
		return nil, err
	}
	return format.Source(text.Bytes())
}

// exported turns a Lua name, such as old_id, into a Go name, such as OldID.
func exported(name string) (text string) {
	for word := range strings.SplitSeq(name, "_") {
		if word == "id" || word == "ids" {
			word = "ID" + word[2:]
		}
		text += strings.ToUpper(word[:1]) + word[1:]
	}
	return text
}

// arguments returns the code that passes the inputs to a variadic function.
func arguments(h header) string {
	var args []string
	for _, input := range h.Inputs {
		code := fmt.Sprintf(types[input.Type].encode, "in."+exported(input.Name))
		if strings.HasPrefix(input.Type, "[]") {
			return fmt.Sprintf("spread([]any{%s}, %s)...", strings.Join(args, ", "), code)
		}
		args = append(args, code)
	}
	if len(h.Options) == 0 {
		return strings.Join(args, ", ")
	}
	code := "options{" + strings.Join(args, ", ") + "}"
	for _, option := range h.Options {
		code += fmt.Sprintf(".\nwith(%q, isSet(in.%s), "+types[option.Type].encode+")", option.Name, exported(option.Name), "in."+exported(option.Name))
	}
	return code + "..."
}
