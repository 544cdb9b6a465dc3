// Package lua holds the scripts that Redis runs, one operation to a file.
//
// Redis has no rollback, so a script checks everything before it writes. It replies with an array
// whose first item is "ok" or the name of a refusal. Its header lists its inputs and the rest of its reply.
//
// Redis has no require either. So `make generate` links each script with the parts of lib/ that it uses,
// into generated/, and writes its Go function from its header. Redis runs the files of generated/ as they are.
package lua

import (
	"crypto/sha1" //nolint:gosec // Redis names scripts by their SHA-1
	"embed"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
)

//go:embed generated/*.lua
var files embed.FS

// Script is one file of generated/.
type Script struct {
	Name, Source, SHA string
	ReadOnly          bool
}

// All returns every script.
var All = sync.OnceValue(func() (all []*Script) {
	entries, _ := files.ReadDir("generated") // embedded files cannot fail to read
	for _, entry := range entries {
		source, _ := files.ReadFile("generated/" + entry.Name())
		shebang, _, _ := strings.Cut(string(source), "\n")
		sum := sha1.Sum(source) //nolint:gosec // as above
		all = append(all, &Script{
			Name: strings.TrimSuffix(entry.Name(), ".lua"), Source: string(source),
			SHA: hex.EncodeToString(sum[:]), ReadOnly: strings.Contains(shebang, "no-writes"),
		})
	}
	return all
})

// Load returns the script of a name. It panics if there is none.
func Load(name string) *Script {
	return All()[slices.IndexFunc(All(), func(s *Script) bool { return s.Name == name })]
}
