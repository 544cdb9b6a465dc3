package eventlog

import "slices"

// heavyShare is the part of the room above which a partition gives way before all others.
// It is twice one writer's allowance.
const heavyShare = allowanceShare / 2

// shares returns how many bytes each log may keep, so that together they fit into room.
//
// The heaviest logs are cut first, down to room/heavyShare. If that is not enough, all the others give up the
// same fraction. A log with less than half an equal part keeps everything.
func shares(sizes []int64, room int64) []int64 {
	most, least := heavyLimit(sizes, room), room/int64(2*len(sizes))
	var spared, rest int64
	for _, size := range sizes {
		spared += min(size, least)
		rest += min(size, most) - min(size, least)
	}
	fraction := min(1, float64(room-spared)/float64(max(rest, 1)))
	kept := make([]int64, len(sizes))
	for i, size := range sizes {
		kept[i] = min(size, least) + int64(fraction*float64(min(size, most)-min(size, least)))
	}
	return kept
}

// heavyLimit returns the size to which the heaviest logs are cut before any other gives way.
func heavyLimit(sizes []int64, room int64) int64 { return max(evenCap(sizes, room), room/heavyShare) }

// evenCap returns the largest size such that the logs fit into room if none is larger.
func evenCap(sizes []int64, room int64) int64 {
	left := room
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		if equalPart := left / int64(len(sizes)-i); size > equalPart {
			return equalPart
		}
		left -= size
	}
	return room
}
