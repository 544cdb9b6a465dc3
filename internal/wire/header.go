package wire

import "fmt"

// EscapeHeader writes as %XX what a header cannot carry: the bytes outside printable ASCII, a space at either end, and % itself.
func EscapeHeader(text string) string {
	escaped := make([]byte, 0, len(text))
	for i, b := range []byte(text) {
		if b == '%' || b < ' ' || b > '~' || b == ' ' && (i == 0 || i == len(text)-1) {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}
