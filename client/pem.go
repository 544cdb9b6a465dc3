package client

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

var (
	pemComment   = regexp.MustCompile(`(?m)^[ \t]*#.*`)
	pemBoundary  = regexp.MustCompile(`-----(BEGIN|END) [A-Z0-9 ]+-----`)
	pemLineBreak = regexp.MustCompile(`\s*\n\s*`)
	// anyPEMBoundary also finds one that is cut short, or whose dashes an editor has replaced.
	anyPEMBoundary = regexp.MustCompile(`\B-(BEGIN|END)\b|(BEGIN|END) CERTIFICATE`)
)

// readPEM returns a file's text and its certificates. encoding/pem silently skips a block that is
// damaged, is indented, or follows a byte order mark or a missing line break, as in files that were
// joined. So the text is cleaned first, and a damaged block is an error.
func readPEM(path string) (text []byte, certificates []*x509.Certificate, err error) {
	if text, err = os.ReadFile(path); err != nil { //nolint:gosec // the path is a setting
		return nil, nil, err
	}
	// PEM is ASCII. Dropping all other bytes removes byte order marks, and turns UTF-16 into ASCII.
	text = slices.DeleteFunc(bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), func(b byte) bool { return b == 0 || b > '~' })
	text = pemBoundary.ReplaceAll(pemComment.ReplaceAll(text, nil), []byte("\n$0\n"))
	text = pemLineBreak.ReplaceAll(text, []byte("\n"))

	unread := len(anyPEMBoundary.FindAll(text, -1))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		unread -= 2
		if block.Type != "CERTIFICATE" {
			continue
		}
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			certificates = append(certificates, certificate)
		} else if !strings.Contains(err.Error(), "negative serial number") { // older system bundles have one such root, which Go never trusts
			return nil, nil, fmt.Errorf("a certificate in %s is damaged: %w", path, err)
		}
	}
	if unread != 0 {
		return nil, nil, fmt.Errorf("a PEM block in %s is damaged or cut short", path)
	}
	return text, certificates, nil
}
