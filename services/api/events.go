package api

import (
	"context"
	"io"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog/feed"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const (
	heartbeatInterval  = 10 * time.Second
	streamWriteTimeout = 10 * time.Second // for a client to take one message
)

func (s *Server) addEventOperations(r *router) {
	register(r, operation{
		id: "listUserEvents", route: "GET /v1/users/{userId}/events", tag: "events", scope: auth.Events, inspects: true, class: scan,
		summary: "Read a user's history",
		about:   "Returns what the log still holds about a user. A page may be short or empty: go on until there is no nextCursor.",
	}, s.listUserEvents)
	stream := register(r, operation{
		id: "streamEvents", route: "GET /v1/events/stream", tag: "events", scope: auth.Events, class: wait,
		summary: "Follow events live",
		about: "Server-sent events from now on. It sends `ready` once nothing more can be missed, each event under its type, " +
			"and a `heartbeat` every 10 seconds. It closes rather than skip an event, and cannot be resumed.\n\n" +
			"/docs cannot show an answer that never ends. Use `curl -N -H 'Authorization: Bearer dev' http://127.0.0.1:8080/v1/events/stream`.",
	}, s.streamEvents)

	openAPI := r.api.OpenAPI()
	event := openAPI.Components.Schemas.Schema(reflect.TypeFor[wire.Event](), true, "")
	stream.op.Responses["200"].Content = map[string]*huma.MediaType{"text/event-stream": {
		Schema: &huma.Schema{
			Type: huma.TypeObject, Description: "One message of the stream.", Required: []string{"event", "data"},
			Properties: map[string]*huma.Schema{
				"event": {Type: huma.TypeString, Description: "ready, heartbeat or an event's type."},
				"data":  {Type: huma.TypeString, Description: "JSON: " + event.Ref + ", or {} for ready and heartbeat."},
			},
		},
		Example: map[string]string{"event": "ready", "data": "{}"},
	}}
}

type eventPage struct {
	Events        []wire.Event `json:"events"`
	NextCursor    string       `json:"nextCursor,omitempty" doc:"Absent from the last page."`
	CompleteSince session.Time `json:"completeSince" doc:"The time from which no event is missing. Earlier ones may have been dropped, or lost in a failover."`
}

func (s *Server) listUserEvents(ctx context.Context, in *struct {
	ByUser
	Paging
	Order string `query:"order" enum:"oldest,newest" default:"oldest" doc:"Which events come first. Give the same with each cursor."`
}) (*output[eventPage], error) {
	history, err := s.store.Log.History(ctx, eventlog.HistoryQuery{
		Realm: callerOf(ctx).Realm, UserID: in.UserID, Cursor: in.Cursor, Limit: in.Limit, NewestFirst: in.Order == "newest",
	})
	page := eventPage{wire.EventsOf(history.Events), history.Next, history.CompleteSince}
	if lacksScope(ctx, auth.Events) {
		for i := range page.Events {
			page.Events[i].WithholdValues()
		}
	}
	return result(page, err)
}

func (s *Server) streamEvents(ctx context.Context, in *struct {
	UserID string   `query:"userId" doc:"Only this user's events."`
	Types  []string `query:"types" doc:"Only events of these types."`
}) (*huma.StreamResponse, error) {
	if in.UserID != "" {
		if err := session.ValidateUserID(in.UserID); err != nil {
			return nil, err
		}
	}
	if err := session.Types(in.Types).Validate(); err != nil {
		return nil, err
	}
	stream, err := s.feed.Open(ctx, callerOf(ctx).Realm, in.UserID, in.Types)
	if isWithdrawn(ctx) && err != nil {
		return nil, withdrawn
	} else if err != nil {
		return nil, err
	}
	call := callOf(ctx)
	call.stream = func(w http.ResponseWriter) {
		defer stream.Close()
		s.metrics.streams.Inc()
		defer s.metrics.streams.Dec()
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no") // for nginx
		if call.method != http.MethodHead {
			relay(ctx, w, stream)
		}
	}
	return nil, nil
}

func relay(ctx context.Context, w http.ResponseWriter, stream *feed.Stream) {
	control := http.NewResponseController(w)
	send := func(messages ...*feed.Message) bool {
		for _, m := range messages {
			if isWithdrawn(ctx) {
				return false
			}
			_ = control.SetWriteDeadline(time.Now().Add(streamWriteTimeout)) // net/http supports it
			// The JSON is written as it is, because a copy would stay in memory for each slow client.
			_, _ = io.WriteString(w, "event: "+m.Type+"\ndata: ") // a failure repeats in the last write
			_, _ = w.Write(m.JSON)
			if _, err := io.WriteString(w, "\n\n"); err != nil {
				return false
			}
		}
		if control.Flush() != nil {
			return false
		}
		// Under HTTP/2 a deadline ends the stream even if no write is waiting.
		return control.SetWriteDeadline(time.Time{}) == nil
	}
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	var open bool
	inNewGoroutine(func() { open = send(&feed.Message{Type: "ready", JSON: []byte("{}")}) }) // writing the headers needs a large stack
	for open {
		select {
		case <-stream.Queued():
			open = send(stream.Take()...)
		case <-heartbeat.C:
			open = send(&feed.Message{Type: "heartbeat", JSON: []byte("{}")})
		case <-stream.Ended():
			for rest := stream.Take(); len(rest) > 0 && send(rest...); {
				rest = stream.Take()
			}
			return
		}
	}
}
