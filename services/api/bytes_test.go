package api

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheOldestTransferMakesRoomButNoBodyThatHasArrived(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var budget byteBudget
		var cut []string
		quarter := func(name string) *transfer {
			return &transfer{bytes: budgetBytes / 4, setDeadline: func(time.Time) error { cut = append(cut, name); return nil }}
		}
		arrived, slow, next := quarter("arrived"), quarter("slow"), quarter("next")
		require.True(t, budget.beginBody(arrived))
		require.True(t, budget.finish(arrived))
		require.True(t, budget.beginBody(slow))
		assert.False(t, budget.beginBody(next), "the slow body is within its grace")

		time.Sleep(bodyGrace)
		require.True(t, budget.beginBody(next))
		assert.False(t, budget.finish(slow))
		require.True(t, budget.finish(next))

		for _, name := range []string{"first answer", "second answer", "third answer"} {
			budget.beginAnswer(quarter(name))
		}
		assert.Equal(t, []string{"slow", "first answer"}, cut)
		assert.Equal(t, budgetBytes, budget.used)
	})
}
