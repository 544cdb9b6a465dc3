package session

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits of a Remark, in characters.
const (
	MaxOperatorLength = 255
	MaxNoteLength     = 1024
)

// Remark says which person asked for a revocation, a lock or an erasure, and why. The events repeat it.
type Remark struct{ Operator, Note string }

// NewRemark drops the white space around both texts, and gives a note plain line ends. It returns an ErrInvalid
// rather than change anything else.
func NewRemark(operator, note string) (Remark, error) {
	r := Remark{strings.TrimSpace(operator), strings.TrimSpace(strings.ReplaceAll(note, "\r\n", "\n"))}
	switch {
	case !utf8.ValidString(r.Operator) || strings.ContainsFunc(r.Operator, unicode.IsControl):
		return Remark{}, Errorf(ErrInvalid, "operator must be one line of UTF-8")
	case utf8.RuneCountInString(r.Operator) > MaxOperatorLength:
		return Remark{}, Errorf(ErrInvalid, "operator is longer than %d characters", MaxOperatorLength)
	case !utf8.ValidString(r.Note):
		return Remark{}, Errorf(ErrInvalid, "note is not UTF-8")
	case utf8.RuneCountInString(r.Note) > MaxNoteLength:
		return Remark{}, Errorf(ErrInvalid, "note is longer than %d characters", MaxNoteLength)
	}
	return r, nil
}
