package main

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachSessionIsReadSixTimesAndByOneSampleOnly(t *testing.T) {
	t.Parallel()
	var sessions unread
	for i := range 3*sessionsPerGroup + 5 {
		sessions = append(sessions, strconv.Itoa(i))
	}
	reads := map[string]int{}
	for i := range sessions.reads() {
		reads[sessions.forRead(i)]++
	}
	assert.Len(t, reads, 3*sessionsPerGroup)
	for session, count := range reads {
		assert.Equal(t, readsPerSession, count, "session %s", session)
	}
	assert.Equal(t, sessions[sessionsPerGroup:], sessions.after(readsPerGroup))
	assert.Equal(t, sessions[2*sessionsPerGroup:], sessions.after(readsPerGroup+1))
}
