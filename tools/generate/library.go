package main

import (
	"fmt"
	"regexp"
	"strings"
)

// A definition is one top-level statement of a file in lua/lib, with its comment, rewritten to define plain
// locals: log.append becomes log_append, and so does a local function append of lib/log.lua.
type definition struct {
	code       string
	chunk      chunk // the code, parsed
	isFunction bool
	literal    string // the value of a constant number or string, which is written out wherever it is used
}

// library holds the definitions of all files in lua/lib, by the names that they define.
type library map[string]*definition

var (
	// droppedLines matches requires and type annotations.
	droppedLines = regexp.MustCompile(`(?m)^(local \w+ = require\(.*| *---@.*(\n---  .*)*)\n`)
	// statement matches a comment, a line that is not indented, and the lines that continue it.
	statement    = regexp.MustCompile(`(?m)^((?:--.*\n)*)([^\s-].*\n(?:\n*(?: .*|end|\})\n)*)`)
	definedNames = regexp.MustCompile(`^(?:local )?(?:function ([\w.]+)|([\w.]+(?:,\s+[\w.]+)*)\s+=)`)
	constant     = regexp.MustCompile(`^local \w+_[A-Z_]+ = (\d+|"[^"]*")( +--.*)?\n$`)
	// token matches a comment, a string, a field, or a name with its first field.
	token = regexp.MustCompile(`--.*|"(?:[^"\\]|\\.)*"|[.:]\w+|\w+(?:\.\w+)?`)
)

// newLibrary takes the text of each file in lua/lib, by its name.
func newLibrary(modules map[string]string) (library, error) {
	lib := library{}
	for module, text := range modules {
		_, body, _ := strings.Cut(droppedLines.ReplaceAllString(text, ""), "local "+module+" = {}\n")
		if err := lib.add(module, strings.TrimSuffix(body, "return "+module+"\n")); err != nil {
			return nil, err
		}
	}
	for _, d := range lib {
		d.chunk = lib.parse(d.code)
	}
	return lib, nil
}

func (lib library) add(module, body string) error {
	renamed := map[string]string{} // the names that this module has defined so far
	rename := func(word string) string {
		if name, field, _ := strings.Cut(word, "."); renamed[word] != "" {
			return renamed[word]
		} else if renamed[name] != "" {
			return renamed[name] + "." + field
		}
		return word
	}
	for _, parts := range statement.FindAllStringSubmatch(body, -1) {
		comment, code := parts[1], parts[2]
		names := definedNames.FindStringSubmatch(code)
		if names == nil {
			return fmt.Errorf("lib/%s.lua has a top-level statement that defines nothing: %s", module, code)
		}
		d := &definition{isFunction: names[1] != ""}
		for name := range strings.FieldsSeq(strings.ReplaceAll(names[1]+names[2], ",", " ")) {
			renamed[name] = module + "_" + strings.TrimPrefix(name, module+".")
			lib[renamed[name]] = d
		}
		code = "local " + replaceNames(strings.TrimPrefix(code, "local "), rename)
		d.code = comment + code + "\n"
		if literal := constant.FindStringSubmatch(code); literal != nil {
			d.literal = literal[1]
		}
	}
	return nil
}

// replaceNames rewrites each name outside comments and strings. It passes a name with its first field, as in log.append.
func replaceNames(code string, replace func(name string) string) string {
	return token.ReplaceAllStringFunc(code, func(text string) string {
		if strings.ContainsAny(text[:1], `-".:`) {
			return text
		}
		return replace(text)
	})
}
