package app

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between two collections, garbage may grow to this many bytes, or to this share of the memory in use if that is more.
const (
	garbageBytes   = 16 << 20
	garbagePercent = 8
)

// paceCollector sets how often garbage is collected, unless GOGC does. Go's default lets the heap double,
// and with every slot for pulls and streams in use, that takes the API past 256 MiB.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		adjustPace(struct{}{})
	}
}

// adjustPace runs again after each collection, as the cleanup of an object that nothing refers to.
func adjustPace(struct{}) {
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(inUse)
	debug.SetGCPercent(gcPercent(inUse[0].Value.Uint64() + inUse[1].Value.Uint64()))
	runtime.AddCleanup(new(*int), adjustPace, struct{}{})
}

// gcPercent takes a heap to be at least 4 MiB, as the collector does.
func gcPercent(inUse uint64) int {
	return max(garbagePercent, int(100*garbageBytes/max(inUse, 4<<20))) //nolint:gosec // at most 400
}
