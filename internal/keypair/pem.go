package keypair

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The Go client is a module of its own, and has the same rules in client/pem.go.
var (
	commentLine = regexp.MustCompile(`(?m)^[ \t]*#.*`)
	boundary    = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)
	lineBreak   = regexp.MustCompile(`\s*\n\s*`)
	// anyBoundary also finds one that is cut short, or whose dashes an editor has replaced.
	anyBoundary = regexp.MustCompile(`\B-(BEGIN|END)\b|(BEGIN|END) CERTIFICATE`)
)

// cleanPEM returns text in a form of which encoding/pem reads every block. That package silently
// skips a block that is damaged, is indented, or follows a byte order mark or a missing line break,
// as in files that were joined. A damaged block is an error here.
func cleanPEM(text []byte) (clean []byte, blocks []*pem.Block, _ error) {
	// PEM is ASCII. Dropping all other bytes removes byte order marks, and turns UTF-16 into ASCII.
	clean = slices.DeleteFunc(bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), func(b byte) bool { return b == 0 || b > '~' })
	clean = boundary.ReplaceAll(commentLine.ReplaceAll(clean, nil), []byte("\n$0\n"))
	clean = lineBreak.ReplaceAll(clean, []byte("\n"))
	for block, rest := pem.Decode(clean); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(anyBoundary.FindAll(clean, -1)) != 2*len(blocks) {
		return nil, nil, errors.New("a PEM block is damaged or cut short; copy the file again")
	}
	return clean, blocks, nil
}

// parseCertificates passes over blocks of other types, such as a key in the same file.
func parseCertificates(blocks []*pem.Block) (certificates []*x509.Certificate, _ error) {
	for i, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		switch certificate, err := x509.ParseCertificate(block.Bytes); {
		case err == nil:
			certificates = append(certificates, certificate)
		case !strings.Contains(err.Error(), "negative serial number"): // older system bundles have one such root, which Go never trusts
			return nil, fmt.Errorf("PEM block %d is damaged (%w); copy the file again", i+1, err)
		}
	}
	return certificates, nil
}
