// Package lua holds the scripts that Redis runs, one operation to a file.
//
// Redis has no rollback, so a script checks everything before it writes. It replies with an array
// whose first item is "ok" or the name of a refusal. Its header lists its inputs and the rest of
// its reply, and `make generate` writes its Go function from that.
package lua

import (
	"crypto/sha1" //nolint:gosec // Redis names scripts by their SHA-1
	"embed"
	"encoding/hex"
	"io/fs"
	"slices"
	"strings"
	"sync"
)

//go:embed *.lua lib/*.lua
var files embed.FS

// Script is one file, with what it uses of the libraries written into it.
type Script struct {
	Name, Source, SHA string
	ReadOnly          bool
}

// All returns every script. Each call returns the same ones, linked once.
var All = sync.OnceValue(func() (all []*Script) {
	names, _ := fs.Glob(files, "*.lua") // the pattern is well formed
	for _, name := range names {
		all = append(all, Link(strings.TrimSuffix(name, ".lua"), read(name)))
	}
	return all
})

// Load returns the script of a name. It panics if there is none.
func Load(name string) *Script {
	return All()[slices.IndexFunc(All(), func(s *Script) bool { return s.Name == name })]
}

// Link makes a script of a text that begins with a shebang and may require the libraries.
func Link(name, text string) *Script {
	shebang, body, _ := strings.Cut(text, "\n")
	source := shebang + "\n" + library().link(body)
	sum := sha1.Sum([]byte(source)) //nolint:gosec // as above
	return &Script{Name: name, Source: source, SHA: hex.EncodeToString(sum[:]), ReadOnly: strings.Contains(shebang, "no-writes")}
}

func read(path string) string {
	text, err := files.ReadFile(path)
	if err != nil {
		panic(err)
	}
	return string(text)
}
