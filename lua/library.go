package lua

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"
	"text/scanner"
	"unicode"
)

// A definition is one top-level statement of a library, rewritten to define plain locals:
// log.append becomes log_append, and so does a local append of lib/log.lua.
type definition struct {
	code       string
	chunk      chunk // the code, parsed
	isFunction bool
	literal    string // if it is a constant number or string, which is written out where it is used
}

// definitions holds every library's, by the names that they define.
type definitions map[string]*definition

var (
	comment      = regexp.MustCompile(`(?m)^ *--.*\n| +-- .*$`)
	requireLine  = regexp.MustCompile(`(?m)^(local \w+ = require\(.*|)\n`)
	statement    = regexp.MustCompile(`(?m)^\S.*\n(?:(?: .*|end|\})\n)*`)
	definedNames = regexp.MustCompile(`^(?:local )?(?:function ([\w.]+)|([\w.]+(?:,\s+[\w.]+)*)\s+=)`)
	constant     = regexp.MustCompile(`^local \w+_[A-Z_]+ = (\d+|"[^"]*")\n$`)
)

var library = sync.OnceValue(func() definitions {
	all := definitions{}
	paths, _ := fs.Glob(files, "lib/*.lua") // the pattern is well formed
	for _, file := range paths {
		lib := strings.TrimSuffix(path.Base(file), ".lua")
		all.add(lib, strings.TrimSuffix(strings.TrimPrefix(clean(read(file)), "local "+lib+" = {}\n"), "return "+lib+"\n"))
	}
	for _, d := range all {
		d.chunk = all.parse(d.code)
	}
	return all
})

// clean drops requires, blank lines, and every comment that does not mark a rare block.
func clean(code string) string {
	return requireLine.ReplaceAllString(comment.ReplaceAllStringFunc(code, rareMark.FindString), "")
}

// replaceNames rewrites each name outside strings. It passes a name with its first field, as in log.append.
func replaceNames(code string, replace func(name string) string) string {
	var tokens scanner.Scanner
	tokens.Init(strings.NewReader(code))
	tokens.Mode, tokens.Whitespace = scanner.ScanIdents|scanner.ScanStrings, 0
	tokens.IsIdentRune = func(r rune, _ int) bool { return r == '_' || r == '.' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	tokens.Error = func(*scanner.Scanner, string) {} // Lua's escapes are not Go's
	var out strings.Builder
	for kind := tokens.Scan(); kind != scanner.EOF; kind = tokens.Scan() {
		text := tokens.TokenText()
		if kind == scanner.Ident && text[0] != '.' {
			parts := strings.SplitN(text, ".", 3)
			name := strings.Join(parts[:min(len(parts), 2)], ".")
			text = replace(name) + text[len(name):]
		}
		out.WriteString(text)
	}
	return out.String()
}

func (all definitions) add(lib, code string) {
	renamed := map[string]string{} // this library's locals
	for _, text := range statement.FindAllString(code, -1) {
		match := definedNames.FindStringSubmatch(text)
		if match == nil {
			panic("lib/" + lib + ".lua has a top-level statement that defines nothing: " + text)
		}
		d := &definition{isFunction: match[1] != ""}
		for name := range strings.FieldsSeq(strings.ReplaceAll(match[1]+match[2], ",", " ")) {
			renamed[name] = lib + "_" + strings.TrimPrefix(name, lib+".")
			all[renamed[name]] = d
		}
		d.code = "local " + replaceNames(strings.TrimPrefix(text, "local "), func(word string) string {
			if name, field, _ := strings.Cut(word, "."); renamed[word] == "" && renamed[name] != "" {
				return renamed[name] + "." + field
			} else if renamed[word] != "" {
				return renamed[word]
			}
			return word
		})
		if literal := constant.FindStringSubmatch(d.code); literal != nil {
			d.literal = literal[1]
		}
	}
}
