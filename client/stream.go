package client

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// readTimeout is three of the server's heartbeats.
const readTimeout = 30 * time.Second

var errReadTimeout = errors.New("the stream timed out")

// StreamFilter selects events. Its zero value selects all.
type StreamFilter struct {
	UserID string
	Types  []string
}

// Stream is a live feed of events. It has no replay: events that happen while no stream is open are missed.
type Stream struct {
	body      io.Closer
	lines     *bufio.Reader
	cancel    context.CancelCauseFunc
	readTimer *time.Timer
}

// Stream opens a live feed, and returns once no later event can be missed. The caller must close it.
func (c *Client) Stream(ctx context.Context, filter StreamFilter) (*Stream, error) {
	query := url.Values{}
	if filter.UserID != "" {
		query.Set("userId", filter.UserID)
	}
	if len(filter.Types) > 0 {
		query.Set("types", strings.Join(filter.Types, ","))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	readTimer := time.AfterFunc(c.timeout, func() { cancel(errReadTimeout) })
	defer readTimer.Stop()
	response, err := c.open(ctx, request{method: http.MethodGet, path: path("events", "stream"), query: query}) //nolint:bodyclose // Close does
	if err != nil {
		cancel(nil)
		return nil, err
	}
	stream := &Stream{body: response.Body, lines: bufio.NewReader(response.Body), cancel: cancel, readTimer: readTimer}
	for name := ""; name != "ready"; {
		if name, _, err = stream.read(); err != nil {
			stream.Close()
			return nil, err
		}
	}
	return stream, nil
}

// Events yields each event, and at last the error that ended the stream: an [ErrUnavailable]
// that wraps the cause. The server closes a stream rather than skip an event, so after an
// error, open another and then read afresh whatever state you keep.
func (s *Stream) Events() iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for {
			event, err := s.next()
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}

// Close ends the stream. It may be called while another goroutine reads [Stream.Events].
func (s *Stream) Close() {
	s.cancel(nil)
	_ = s.body.Close()
}

func (s *Stream) next() (Event, error) {
	defer s.readTimer.Stop() // the time between calls does not count towards the timeout
	for {
		s.readTimer.Reset(readTimeout)
		name, data, err := s.read()
		if err != nil {
			return Event{}, err
		}
		if name == "heartbeat" || data == "" {
			continue
		}
		var event Event
		if err := json.Unmarshal([]byte(data), &event); err != nil {
			return Event{}, unavailable(fmt.Errorf("reading an event: %w", err))
		}
		return event, nil
	}
}

// read returns the next server-sent message.
func (s *Stream) read() (name, data string, err error) {
	var parts []string
	for {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return "", "", unavailable(err)
		}
		line = strings.TrimRight(line, "\r\n")
		if line == "" {
			return name, strings.Join(parts, "\n"), nil
		}
		switch field, value, _ := strings.Cut(line, ":"); field {
		case "event":
			name = strings.TrimPrefix(value, " ")
		case "data":
			parts = append(parts, strings.TrimPrefix(value, " "))
		}
	}
}
