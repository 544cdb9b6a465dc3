package load

import (
	"slices"
	"time"
)

// Result holds the timing of a job.
type Result struct {
	Elapsed   time.Duration
	Latencies []time.Duration // of each request
}

// Count is the number of requests answered.
func (r Result) Count() int { return len(r.Latencies) }

// Rate is the number of requests answered in a second.
func (r Result) Rate() float64 { return float64(r.Count()) / r.Elapsed.Seconds() }

// Percentile returns the latency at percentile p, by nearest rank. The result must not be empty.
func (r Result) Percentile(p int) time.Duration {
	rank := (r.Count()*p + 99) / 100
	return slices.Sorted(slices.Values(r.Latencies))[rank-1]
}
