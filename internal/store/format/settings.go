package format

import (
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Settings is what every script on a partition is told. Each argument costs Redis time, so they
// travel as one: the SettingNumbers, the nonce, and then the realm, the actor and the remark, each after its length.
type Settings struct {
	Waits             bool         // the caller will wait for replicas
	Deadline          session.Time // from which the script must not run
	Cutoff            Cutoff       // of the caller's realm
	DB                int
	Linger, Retention time.Duration
	Allowance         int64 // of one user or visitor, in bytes of events
	Nonce             [NonceBytes]byte
	Caller            session.Caller
}

// NonceBytes is the length of the random part of an event's id.
const NonceBytes = 6

// TextLengthBytes is the width of the length of each of those texts.
const TextLengthBytes = 4

// SettingNumbers lists the numbers that begin the packed settings. Durations are milliseconds.
var SettingNumbers = [...]Number{{"waits", 1}, {"deadline", 6}, {"cutoff", 6}, {"by_rewind", 1}, {"db", 4}, {"linger", 6}, {"retention", 6}, {"allowance", 6}}

// Pack returns the settings as a script's first argument. Its length depends only on the Caller.
func (s *Settings) Pack() []byte {
	const most = 1<<48 - 1
	packed := make([]byte, 0, 96)
	for i, n := range [len(SettingNumbers)]int64{
		int64(flagIf(s.Waits, 1)), int64(s.Deadline), int64(s.Cutoff.At), int64(flagIf(s.Cutoff.ByRewind, 1)),
		int64(s.DB), s.Linger.Milliseconds(), s.Retention.Milliseconds(), s.Allowance,
	} {
		packed = appendNumber(packed, min(n, most), SettingNumbers[i].Bytes)
	}
	packed = append(packed, s.Nonce[:]...)
	var remark string
	if s.Caller.Remark != (session.Remark{}) {
		remark = s.Caller.Operator + OperatorEnd + s.Caller.Note
	}
	for _, text := range [...]string{InRealm(s.Caller.Realm, ""), s.Caller.Name, remark} {
		packed = append(appendNumber(packed, int64(len(text)), TextLengthBytes), text...)
	}
	return packed
}
