package eventlog

import "slices"

// heavyShare is the part of the limit above which a partition is trimmed before all others.
// It is twice one writer's allowance.
const heavyShare = allowanceShare / 2

// shares returns how many bytes each log may keep, so that together they fit into limit.
//
// The heaviest logs are cut first, down to limit/heavyShare. If that is not enough, all the others give up the
// same fraction. A log with less than half an equal part keeps everything.
func shares(sizes []int64, limit int64) []int64 {
	most, least := heavyLimit(sizes, limit), limit/int64(2*len(sizes))
	var spared, rest int64
	for _, size := range sizes {
		spared += min(size, least)
		rest += min(size, most) - min(size, least)
	}
	fraction := min(1, float64(limit-spared)/float64(max(rest, 1)))
	kept := make([]int64, len(sizes))
	for i, size := range sizes {
		kept[i] = min(size, least) + int64(fraction*float64(min(size, most)-min(size, least)))
	}
	return kept
}

// heavyLimit returns the size to which the heaviest logs are cut before any other is trimmed.
func heavyLimit(sizes []int64, limit int64) int64 {
	return max(evenCap(sizes, limit), limit/heavyShare)
}

// evenCap returns the largest size such that the logs fit into limit if none is larger.
func evenCap(sizes []int64, limit int64) int64 {
	left := limit
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		if equalPart := left / int64(len(sizes)-i); size > equalPart {
			return equalPart
		}
		left -= size
	}
	return limit
}
