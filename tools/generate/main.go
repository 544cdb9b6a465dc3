// Command generate writes the files that join Go and Lua: lua/lib/layout.lua from package format,
// the linked scripts of lua/generated, and the scripts' Go functions from their headers.
//
//	generate LUA_DIRECTORY OUTPUT_ROOT
package main

import (
	"log"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: generate LUA_DIRECTORY OUTPUT_ROOT")
	}
	if err := generate(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func generate(luaDirectory, root string) error {
	scripts, err := readLua(luaDirectory)
	if err != nil {
		return err
	}
	lib, err := readLibrary(luaDirectory)
	if err != nil {
		return err
	}
	functions, err := scriptFunctions(scripts)
	if err != nil {
		return err
	}
	files := map[string]string{"lua/lib/layout.lua": string(layout()), "internal/store/script/zz_generated.scripts.go": string(functions)}
	for name, script := range scripts {
		files["lua/generated/"+name+".lua"] = lib.link(name, script)
	}
	return write(root, files)
}

func readLibrary(luaDirectory string) (library, error) {
	modules, err := readLua(filepath.Join(luaDirectory, "lib"))
	if err != nil {
		return nil, err
	}
	modules["layout"] = string(layout()) // the file may be stale
	return newLibrary(modules)
}

// readLua returns the text of each Lua file in a directory, by its name without the extension.
func readLua(directory string) (map[string]string, error) {
	paths, _ := filepath.Glob(filepath.Join(directory, "*.lua")) // the pattern is well formed
	texts := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path) //nolint:gosec // the directory is the caller's choice
		if err != nil {
			return nil, err
		}
		texts[strings.TrimSuffix(filepath.Base(path), ".lua")] = string(text)
	}
	return texts, nil
}

//nolint:gosec // the directory is the caller's choice, and the files are source code
func write(root string, files map[string]string) error {
	if err := os.RemoveAll(filepath.Join(root, "lua/generated")); err != nil { // a script may have been deleted
		return err
	}
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
