package eventlog

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestTheHeaviestLogsGiveWayFirst(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []int64{10, 90, 450, 450}, shares([]int64{10, 90, 600, 5000}, 1000))
}

func TestLogsThatAreNotHeavyGiveUpTheSameFraction(t *testing.T) {
	t.Parallel()
	const room = 256 << 20
	sizes := slices.Repeat([]int64{1 << 20}, 256)
	sizes[0] += room / allowanceShare
	sizes[1] = 1000

	kept := shares(sizes, room)

	assert.Greater(t, kept[0], sizes[0]*80/100)
	assert.Greater(t, kept[2], sizes[2]*80/100)
	assert.Equal(t, sizes[1], kept[1])
}

func TestSharesFillTheRoomAndNoMore(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.Int64Range(0, 1<<32), 1, 300).Draw(t, "sizes")
		room := rapid.Int64Range(0, 1<<36).Draw(t, "room")
		var before, after int64
		for i, kept := range shares(sizes, room) {
			assert.LessOrEqual(t, kept, sizes[i])
			before, after = before+sizes[i], after+kept
		}
		assert.LessOrEqual(t, after, room)
		assert.InDelta(t, min(before, room), after, float64(2*len(sizes)))
	})
}
