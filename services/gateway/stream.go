package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
)

const (
	// watchInterval is how often the session of a long request is read again.
	watchInterval = time.Second
	// closeGrace is how long a client has to take the last bytes, once its session has ended.
	closeGrace = 200 * time.Millisecond
	// socketBufferBytes replaces the 32 KiB that io.Copy would hold for each direction of an idle WebSocket.
	socketBufferBytes = 2 << 10
)

var errSessionOver = errors.New("the session has ended")

// stream is a request to an upstream, which may turn out to last.
type stream struct {
	visitor *visitor // nil once the request has gone out, so that a stream does not hold the whole session
	// active says that the user has done something since the last look. An event stream
	// that only flows towards the browser is no activity, and does not keep a session alive.
	active atomic.Bool
}

type streamKey struct{}

func streamOf(r *http.Request) *stream { return r.Context().Value(streamKey{}).(*stream) }

// serveWatched passes a request on, and cuts it off when its session ends.
func (g *Gateway) serveWatched(w http.ResponseWriter, r *http.Request, v visitor, next http.Handler) {
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		r.Header.Del("Upgrade") // after an upgrade to HTTP/2, the client could send the upstream any identity
	} else {
		w.Header().Del("Connection") // the listener may have asked to close an old connection, which would spoil the handshake
	}
	if isStream(r) {
		if !g.streams.TryAcquire(1) {
			g.warn("refusing a WebSocket or an event stream; raise --max-streams, or add replicas")
			w.Header().Set("Retry-After", "5")
			http.Error(w, "This replica has too many streams open.", http.StatusServiceUnavailable)
			return
		}
		defer g.streams.Release(1)
	}
	s, cookie := &stream{visitor: &v}, v.Visit.Cookie()
	ctx, cancel := context.WithCancelCause(context.WithValue(r.Context(), streamKey{}, s))
	connection := http.NewResponseController(w)
	setDeadline := func(at time.Time) {
		_ = connection.SetReadDeadline(at) // these fail only on a closed connection
		_ = connection.SetWriteDeadline(at)
	}
	setDeadline(time.Time{}) // how long a signed-in user's request may take is the application's business

	watched := make(chan struct{})
	watcher := time.AfterFunc(watchInterval, func() {
		defer close(watched)
		g.metrics.streams.Inc()
		defer g.metrics.streams.Dec()
		if g.awaitEnd(ctx, s, cookie) {
			cancel(errSessionOver)
			setDeadline(time.Now().Add(closeGrace))
		}
	})
	defer func() {
		cancel(nil)
		if !watcher.Stop() {
			<-watched // it must not touch the connection after this request
		}
	}()

	r = r.WithContext(ctx)
	if r.ContentLength != 0 {
		r.Body = activeReader{r.Body, s}
	}
	next.ServeHTTP(w, r)
}

// awaitEnd reports whether the session ended before the request did. While Redis gives no verdict, the request goes on.
func (g *Gateway) awaitEnd(ctx context.Context, s *stream, cookie string) bool {
	for {
		v, err := g.readVisitor(ctx, []string{cookie}, s.active.Swap(false))
		if err == nil && (!v.signedIn || !g.Rule.admits(v.Profile)) {
			return true
		}
		if err == nil && g.isDue(v) {
			if lease, _, _ := g.beginRefresh(ctx, v); lease.Failed && g.isPastGrace(v) {
				return true
			}
		}
		if !pause.For(ctx, watchInterval) {
			return false
		}
	}
}

// follow counts as activity what the browser sends over a WebSocket, and a download of a known size.
func (s *stream) follow(response *http.Response) {
	if socket, ok := response.Body.(halfCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = activeSocket{socket, s}
	} else if response.ContentLength > 0 {
		response.Body = activeReader{response.Body, s}
	}
}

type activeReader struct {
	io.ReadCloser
	stream *stream
}

func (r activeReader) Read(p []byte) (int, error) {
	r.stream.active.Store(true)
	return r.ReadCloser.Read(p)
}

// halfCloser is the body of a response that switches protocols.
type halfCloser interface {
	io.ReadWriteCloser
	CloseWrite() error
}

type activeSocket struct {
	halfCloser
	stream *stream
}

func (s activeSocket) Write(p []byte) (int, error) {
	s.stream.active.Store(true)
	return s.halfCloser.Write(p)
}

// ReadFrom copies towards the upstream. The wrappers keep io.CopyBuffer from calling it again.
func (s activeSocket) ReadFrom(browser io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{s}, struct{ io.Reader }{browser}, make([]byte, socketBufferBytes))
}

// WriteTo copies towards the browser, which usually gets far more than it sends.
func (s activeSocket) WriteTo(browser io.Writer) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{browser}, struct{ io.Reader }{s}, make([]byte, 4*socketBufferBytes))
}
