// Command reference writes the generated parts of the manual: the flags, from the programs' help, and the
// fields of the custom resources, from the CRDs. Run it from the repository's root.
//
//	reference DIRECTORY PROGRAM...
//
// It reads each page from docs/, and writes it to DIRECTORY with the text between the two markers replaced.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

const (
	startMarker = "<!-- generated -->\n"
	endMarker   = "<!-- /generated -->\n"
	definitions = "charts/sojourn-operator/definitions/"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: reference DIRECTORY PROGRAM...")
	}
	directory, programs := os.Args[1], os.Args[2:]
	for page, generate := range map[string]func() (string, error){
		"flags.md":         func() (string, error) { return flagReference(programs) },
		"sessionstore.md":  func() (string, error) { return specReference(definitions + "sojourn.dev_sessionstores.yaml") },
		"sessionpolicy.md": func() (string, error) { return specReference(definitions + "sojourn.dev_sessionpolicies.yaml") },
	} {
		text, err := generate()
		if err == nil {
			err = writePage(directory, page, text)
		}
		if err != nil {
			log.Fatalf("%s: %v", page, err)
		}
	}
}

func writePage(directory, page, generated string) error {
	old, err := os.ReadFile(filepath.Join("docs", page))
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), startMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return fmt.Errorf("the page needs the lines %q and %q", startMarker, endMarker)
	}
	return os.WriteFile(filepath.Join(directory, page), []byte(before+startMarker+generated+endMarker+after), 0o644)
}
