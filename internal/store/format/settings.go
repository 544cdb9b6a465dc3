package format

import (
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Settings is what every script on a partition is told. Each argument costs Redis time, so they
// travel as one: the SettingNumbers, the nonce, the realm after its length, and then the actor.
type Settings struct {
	Waits             bool // the caller will wait for replicas
	Linger, Retention time.Duration
	Budget, Burst     int64 // of one partition's log
	Nonce             [NonceBytes]byte
	Caller            session.Caller
}

// NonceBytes is the length of the random part of an event's id.
const NonceBytes = 6

// SettingNumbers lists the numbers that begin the packed settings. Durations are milliseconds.
var SettingNumbers = [...]Number{{"waits", 1}, {"linger", 6}, {"retention", 6}, {"budget", 6}, {"burst", 6}}

// Pack returns the settings as a script's first argument.
func (s *Settings) Pack() []byte {
	const most = 1<<48 - 1
	var waits int64
	if s.Waits {
		waits = 1
	}
	packed := make([]byte, 0, 64)
	for i, n := range [len(SettingNumbers)]int64{waits, s.Linger.Milliseconds(), s.Retention.Milliseconds(), s.Budget, s.Burst} {
		packed = appendNumber(packed, min(n, most), SettingNumbers[i].Bytes)
	}
	realm := InRealm(s.Caller.Realm, "")
	packed = appendNumber(append(packed, s.Nonce[:]...), int64(len(realm)), 1)
	return append(append(packed, realm...), s.Caller.Name...)
}
