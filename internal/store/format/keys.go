// Package format states how a store is laid out in Redis: its keys, records, locks, log entries and
// states. It does no I/O. `make generate` writes the scripts' lib/layout.lua from it.
package format

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// This release stores the format Version, and reads every format from FirstVersion on.
const (
	FirstVersion = 1
	Version      = 2
)

// DefaultPartitions is the partition count of a store whose first service names none.
const DefaultPartitions = 256

// What follows "<prefix>:{<tag>}:" in a partition's keys. Those that end in a colon go on with
// the id of a session or of a user.
const (
	LogKey      = "log"
	StateKey    = "state"
	ScheduleKey = "schedule"
	FenceKey    = "fence" // never created
	ProbeKey    = "probe" // exists only while one script runs
	RecordKey   = "s:"
	TimerKey    = "t:"
	IndexKey    = "u:"
	LockKey     = "l:"
)

// These go on with a realm, as InRealm writes it. See lua/lib/lock_list.lua.
const (
	LockListKey = "locks:"
	LockEndsKey = "lock-ends:"
)

// These exist only until an erasure has reached the log. See lua/lib/erasures.lua and lua/scrub.lua.
const (
	ErasuresKey      = "erasures"
	ScrubErasuresKey = "scrub-erasures"
	ScrubLogKey      = "scrub-log"
	ScrubPendingKey  = "scrub-pending"
	// VisitorMark begins a visitor's name among the erasures. No user's id holds a control character.
	VisitorMark = "\x03"
)

const tagLength = 3

// Braces would change a key's slot, and glob characters would widen a SCAN.
var prefixPattern = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,64}$`)

// ValidatePrefix checks the text that begins every key of a store.
func ValidatePrefix(prefix string) error {
	if !prefixPattern.MatchString(prefix) {
		return errors.New("the key prefix must be 1 to 64 letters, digits, dots, dashes, colons or underscores")
	}
	return nil
}

// MetaKey names the hash of what a store holds once: its format, policies and subscriptions.
func MetaKey(prefix string) string { return prefix + ":{meta}:meta" }

// JanitorsKey names the sorted set of the janitors that run.
func JanitorsKey(prefix string) string { return prefix + ":{meta}:janitors" }

// Keys names the keys of one store's partitions.
type Keys struct {
	Prefix string
	bases  []string // by partition
	byTag  map[string]int
}

// NewKeys takes a valid prefix and partition count.
func NewKeys(prefix string, partitions int) *Keys {
	k := &Keys{Prefix: prefix, byTag: map[string]int{}}
	for p := range partitions {
		tag := Tag(p, partitions)
		k.bases, k.byTag[tag] = append(k.bases, prefix+":{"+tag+"}:"), p
	}
	return k
}

// Partitions is the partition count.
func (k *Keys) Partitions() int { return len(k.bases) }

// AllPartitions lists every partition.
func (k *Keys) AllPartitions() []int {
	all := make([]int, len(k.bases))
	for p := range all {
		all[p] = p
	}
	return all
}

// InEach returns a key of each of some partitions.
func (k *Keys) InEach(partitions []int, name string) []string {
	keys := make([]string, len(partitions))
	for i, p := range partitions {
		keys[i] = k.In(p, name)
	}
	return keys
}

// SessionPartition is the partition that holds a session.
func (k *Keys) SessionPartition(id session.ID) int { return id.Partition(len(k.bases)) }

// UserPartition is the partition that holds everything about a user, who is named as InRealm returns.
func (k *Keys) UserPartition(user string) int { return session.UserPartition(user, len(k.bases)) }

// In returns a partition's key, such as In(3, LogKey).
func (k *Keys) In(partition int, name string) string { return k.bases[partition] + name }

// Record returns the key of a session's record.
func (k *Keys) Record(id session.ID) string {
	return k.bases[k.SessionPartition(id)] + RecordKey + string(id)
}

// bracesHidden does as lua/lib/keys.lua explains.
var bracesHidden = strings.NewReplacer("{", "\x01", "}", "\x02")

// OfUser returns a user's key of a kind, such as LockKey. Format 1 kept the user's braces in it.
func (k *Keys) OfUser(kind, user string) string {
	return k.In(k.UserPartition(user), kind+bracesHidden.Replace(user))
}

// Tagged returns the partition of a hash tag.
func (k *Keys) Tagged(tag string) (partition int, ok bool) {
	partition, ok = k.byTag[tag]
	return partition, ok
}

// Pattern matches, in a SCAN, every partition's keys of a kind such as LockKey, or of all kinds if that is empty.
func (k *Keys) Pattern(kind string) string { return k.Prefix + ":{???}:" + kind + "*" }

// Split is the reverse of In. It is false for a key that is not this store's.
func (k *Keys) Split(key string) (partition int, name string, ok bool) {
	if name, ok = strings.CutPrefix(key, k.Prefix+":{"); !ok {
		return 0, "", false
	}
	tag, name, _ := strings.Cut(name, "}:")
	partition, ok = k.byTag[tag]
	return partition, name, ok
}

// Tag is the hash tag that pins a partition to its Cluster slot. The slots are evenly spread.
func Tag(partition, partitions int) string {
	return string(slotTags()[(2*partition+1)*session.MaxPartitions/(2*partitions)][:])
}

// slotTags holds, for each slot, the first three base-62 digits that hash to it.
var slotTags = sync.OnceValue(func() *[session.MaxPartitions][tagLength]byte {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	const n = len(digits)
	var tags [session.MaxPartitions][tagLength]byte
	for i := n*n*n - 1; i >= 0; i-- {
		tag := [tagLength]byte{digits[i/n/n], digits[i/n%n], digits[i%n]}
		tags[crc16(tag[:])%session.MaxPartitions] = tag
	}
	return &tags
})

// crc16 is the XMODEM checksum by which Cluster assigns slots.
func crc16(data []byte) (sum uint16) {
	for _, b := range data {
		sum ^= uint16(b) << 8
		for range 8 {
			sum = sum<<1 ^ sum>>15*0x1021
		}
	}
	return sum
}
