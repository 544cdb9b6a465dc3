package session

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxPartitions is the number of Cluster slots.
const MaxPartitions = 16384

// IDLength keeps a record's key, under the default prefix, within a 32-byte allocation in Redis.
const IDLength = 14

const (
	digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	base   = len(digits)
	// prefixes is how many values the first three digits of an id can have.
	prefixes = base * base * base
)

// ID is a session's public name: 14 base-62 digits, of which the first three, as a number modulo
// the partition count, name the partition. It is not a credential.
type ID string

// NewID returns a random id in the given partition.
func NewID(partition, partitions int) ID {
	var random [4 + 2*IDLength]byte
	_, _ = rand.Read(random[:]) // never fails
	prefix := partition + partitions*(int(binary.BigEndian.Uint32(random[:])>>1)%(prefixes/partitions))

	id := [IDLength]byte{digits[prefix/base/base], digits[prefix/base%base], digits[prefix%base]}
	for i := 3; i < IDLength; i++ {
		id[i] = digits[int(binary.BigEndian.Uint16(random[4+2*i:]))%base]
	}
	return ID(id[:])
}

// ParseID reports whether text has the form of an id.
func ParseID(text string) (ID, bool) {
	if len(text) != IDLength {
		return "", false
	}
	for i := range IDLength {
		if digit(text[i]) < 0 {
			return "", false
		}
	}
	return ID(text), true
}

// Partition is the partition that holds the session.
func (id ID) Partition(partitions int) int {
	return ((digit(id[0])*base+digit(id[1]))*base + digit(id[2])) % partitions
}

func digit(c byte) int {
	switch {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'A' <= c && c <= 'Z':
		return int(c-'A') + 10
	case 'a' <= c && c <= 'z':
		return int(c-'a') + 36
	}
	return -1
}

// UserPartition is the partition that holds a user's sessions, index, lock and events.
func UserPartition(userID string, partitions int) int {
	sum := sha256.Sum256([]byte(userID))
	return int(binary.BigEndian.Uint64(sum[:]) % uint64(partitions)) //nolint:gosec // at most MaxPartitions
}

// ValidateUserID returns an ErrInvalid unless userID can travel in a path and a header unchanged.
func ValidateUserID(userID string) error {
	switch {
	case userID == "":
		return Errorf(ErrInvalid, "userId is empty")
	case len(userID) > 256:
		return Errorf(ErrInvalid, "userId is longer than 256 bytes")
	case !utf8.ValidString(userID):
		return Errorf(ErrInvalid, "userId is not UTF-8")
	case strings.ContainsFunc(userID, unicode.IsControl):
		return Errorf(ErrInvalid, "userId holds a control character")
	case strings.TrimSpace(userID) != userID:
		return Errorf(ErrInvalid, "userId begins or ends with a space")
	case userID == "." || userID == ".." || userID == "/":
		return Errorf(ErrInvalid, "userId cannot be one dot, two dots or a slash")
	}
	return nil
}
