package feed

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// A stream ends when its client is behind by any of these. Streams share the bytes of a message.
const (
	// maxQueued bounds the bytes that wait for one stream.
	maxQueued = 4 << 20
	// maxAge is how many bytes of events the process may read while an earlier one waits for a stream.
	// It bounds the messages that all streams hold between them, whichever users they follow.
	maxAge = 32 << 20
	// maxQueuedByAll is divided among the streams. It bounds the number of messages in their queues.
	maxQueuedByAll = 4 << 20
)

// takeBytes bounds what a stream's writer holds beside the queue, while its client is slow.
const takeBytes = 64 << 10

var errNotReady = session.Errorf(session.ErrUnavailable, "a partition of the log cannot be read")

// Message is one event, encoded once for all streams.
type Message struct {
	Type string
	JSON []byte

	realm, userID string
	sequence      int64
	offset        int64 // how many bytes of messages the process had read before it
}

// Stream queues the events that one client wants. It ends rather than skip one.
type Stream struct {
	realm     string
	userID    string // empty for all users
	partition int    // the user's
	types     session.Types
	from      []format.Position // by partition; set before ready closes
	ready     chan struct{}
	queued    chan struct{}
	life      context.Context //nolint:containedctx // the stream's lifetime
	end       context.CancelFunc

	mu    sync.Mutex
	queue []*Message
	bytes int
}

// Open returns a stream once no later event can be missed. It lasts until ctx ends or it is closed.
func (f *Feed) Open(ctx context.Context, realm, userID string, types session.Types) (*Stream, error) {
	s := &Stream{
		realm: realm, userID: userID, partition: f.store.UserPartition(format.InRealm(realm, userID)), types: types,
		ready: make(chan struct{}), queued: make(chan struct{}, 1),
	}
	s.life, s.end = context.WithCancel(ctx)
	f.join(s)
	select {
	case <-s.ready:
		return s, nil
	case <-s.life.Done():
	case <-time.After(redisconn.Timeout):
	}
	s.Close()
	return nil, errNotReady
}

// Close ends the stream.
func (s *Stream) Close() { s.end() }

// Ended is closed when the stream can no longer promise every event.
func (s *Stream) Ended() <-chan struct{} { return s.life.Done() }

// Queued signals that Take has something to return.
func (s *Stream) Queued() <-chan struct{} { return s.queued }

// Take returns the first few messages of the queue, or none if it is empty.
func (s *Stream) Take() []*Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for rest := s.bytes - takeBytes; n < len(s.queue) && s.bytes > rest; n++ {
		s.bytes -= len(s.queue[n].JSON)
	}
	taken := slices.Clone(s.queue[:n])
	clear(s.queue[:n])
	s.queue = s.queue[n:]
	if len(s.queue) == 0 {
		s.queue = nil
	}
	s.signal()
	return taken
}

func (s *Stream) signal() {
	if len(s.queue) > 0 {
		select {
		case s.queued <- struct{}{}:
		default:
		}
	}
}

func (s *Stream) follows(partition int) bool { return s.userID == "" || s.partition == partition }

func (s *Stream) wants(m *Message) bool {
	return s.realm == m.realm && s.types.Has(m.Type) && (s.userID == "" || s.userID == m.userID)
}

// offer queues the messages that the stream wants, or ends it if its client is too far behind.
// read is the offset that follows the messages, and streams is how many the process has.
func (s *Stream) offer(partition int, messages []*Message, read int64, streams int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return
	}
	if !s.follows(partition) {
		messages = nil
	}
	for _, m := range messages {
		if m.sequence > s.from[partition].Sequence && s.wants(m) {
			s.queue = append(s.queue, m)
			s.bytes += len(m.JSON)
		}
	}
	if s.bytes > maxQueued || len(s.queue) > maxQueuedByAll/streams || len(s.queue) > 0 && read-s.queue[0].offset > maxAge {
		s.queue = nil
		s.end()
	}
	s.signal()
}
