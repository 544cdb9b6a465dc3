package feed

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	// readers × readBytes stays well below maxQueued, so that a burst does not close a quick client.
	readers   = 16
	readBytes = 64 << 10
	readTime  = time.Second
	// maxSilence is how long a partition may be silent before its streams are closed, so that their clients know.
	maxSilence = 10 * time.Second
)

// streamQueue hands new streams to the reader, which runs while there are any.
type streamQueue struct {
	mu      sync.Mutex
	joining []*Stream
	reading bool
}

func (f *Feed) join(s *Stream) {
	f.newStreams.mu.Lock()
	defer f.newStreams.mu.Unlock()
	f.newStreams.joining = append(f.newStreams.joining, s)
	if !f.newStreams.reading {
		f.newStreams.reading = true
		n := f.store.Partitions()
		go (&reader{Feed: f, delivered: make([]format.Position, n), answeredAt: make([]time.Time, n)}).run()
	} else {
		f.soonestPoll() // brings the reader's next poll forward
	}
}

// reader follows the log for all of a process's streams.
type reader struct {
	*Feed
	waiting, streams []*Stream
	delivered        []format.Position // how far each partition has been passed on
	answeredAt       []time.Time       // when each last answered
	read             atomic.Int64      // bytes of all the messages that it has encoded
}

func (r *reader) run() {
	for r.updateStreams() {
		next := r.nextPoll(pollInterval)
		if len(r.waiting) > 0 {
			next = r.soonestPoll()
		}
		select {
		case <-next.done:
			r.deliver(next.states)
		case <-r.open.Done():
			for _, s := range slices.Concat(r.waiting, r.streams) {
				s.Close()
			}
		}
	}
}

// updateStreams takes in new streams and forgets ended ones. It reports whether any are left.
func (r *reader) updateStreams() bool {
	r.newStreams.mu.Lock()
	defer r.newStreams.mu.Unlock()
	ended := func(s *Stream) bool { return s.life.Err() != nil }
	r.waiting = slices.DeleteFunc(append(r.waiting, r.newStreams.joining...), ended)
	r.newStreams.joining = nil
	r.streams = slices.DeleteFunc(r.streams, ended)
	r.newStreams.reading = len(r.waiting)+len(r.streams) > 0
	return r.newStreams.reading
}

// deliver passes on to the streams the events that one poll shows to be new.
func (r *reader) deliver(states []format.State) {
	heads := make([]format.Position, len(states))
	var behind []int
	for p := range states {
		heads[p] = states[p].Head
		switch at, head := r.delivered[p], states[p].Head; {
		case states[p].Err != nil:
		case at == head || !slices.ContainsFunc(r.streams, func(s *Stream) bool { return s.follows(p) }):
			r.delivered[p], r.answeredAt[p] = head, time.Now()
		case head.Sequence <= at.Sequence: // a failover or a wipe has rewound the log
			r.closeFollowers(p)
			r.delivered[p], r.answeredAt[p] = head, time.Now()
		default:
			behind = append(behind, p)
		}
	}
	r.startWaiting(states, heads)

	ctx, cancel := context.WithTimeout(r.open, readTime)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(readers)
	slices.SortFunc(behind, func(a, b int) int { return r.answeredAt[a].Compare(r.answeredAt[b]) }) // the longest waiting first, so that none starves
	for _, p := range behind {
		group.Go(func() error { return r.catchUp(ctx, p) })
	}
	_ = group.Wait() // the next poll tries again

	for p, answeredAt := range r.answeredAt {
		if time.Since(answeredAt) > maxSilence {
			r.closeFollowers(p)
		}
	}
}

// startWaiting starts each waiting stream whose partitions have all answered. It gets the events after heads.
func (r *reader) startWaiting(states []format.State, heads []format.Position) {
	allAnswered := format.FirstError(states) == nil
	r.waiting = slices.DeleteFunc(r.waiting, func(s *Stream) bool {
		if !allAnswered && (s.userID == "" || states[s.partition].Err != nil) {
			return false
		}
		s.from = heads
		r.streams = append(r.streams, s)
		close(s.ready)
		return true
	})
}

func (r *reader) catchUp(ctx context.Context, partition int) error {
	for {
		chunk, err := r.store.Log.Read(ctx, partition, r.delivered[partition], readBytes)
		if err != nil {
			return err
		}
		messages := make([]*Message, len(chunk.Entries))
		for i := range chunk.Entries {
			entry := &chunk.Entries[i]
			messages[i] = &Message{Type: entry.Event.Type, realm: entry.Event.Realm, userID: entry.Event.UserID, sequence: entry.Position.Sequence}
			if messages[i].JSON, err = r.encode(&entry.Event); err != nil {
				return err
			}
			size := int64(len(messages[i].JSON))
			messages[i].offset = r.read.Add(size) - size
		}
		if chunk.Lost != 0 {
			r.closeFollowers(partition)
		}
		for _, s := range r.streams {
			s.offer(partition, messages, r.read.Load(), len(r.streams))
		}
		r.delivered[partition], r.answeredAt[partition] = chunk.Reached, time.Now()
		if chunk.AtEnd || len(messages) == 0 {
			return nil
		}
	}
}

func (r *reader) closeFollowers(partition int) {
	for _, s := range r.streams {
		if s.follows(partition) {
			s.Close()
		}
	}
}
