package app

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheCollectorsPaceFollowsTheHeapUpAndDown(t *testing.T) {
	t.Setenv("GOGC", "")
	awaitPercent := func(low, high uint64) {
		require.Eventually(t, func() bool {
			runtime.GC()
			percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(percent)
			return low <= percent[0].Value.Uint64() && percent[0].Value.Uint64() <= high
		}, time.Minute, 10*time.Millisecond)
	}
	paceCollector()

	large := make([]byte, 160<<20)
	awaitPercent(9, 10)
	runtime.KeepAlive(large)
	awaitPercent(200, 400)
}
