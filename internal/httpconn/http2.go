package httpconn

import (
	"net/http"
	"sync/atomic"
)

// readHTTP2 counts an unfinished head, of which a connection can have only one.
func (c *conn) readHTTP2(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.trusted.Load() && c.heads.reading.Load() < maxHeadCost {
		c.addHeadCost(min(n*http2ByteCost, maxHeadCost))
	}
	return n, err
}

// serveHTTP2 gives the requests of HTTP/2 the bounds that those of HTTP/1 have from taking a connection each.
func (c *conn) serveHTTP2(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	cost := int64(len(r.RequestURI))
	for name, values := range r.Header {
		for _, value := range values {
			cost += int64(len(name) + len(value) + lineCost)
		}
	}
	if cost > freeCost {
		defer c.hold(&c.heads.large, cost)()
	}
	if !c.trusted.Load() {
		defer c.hold(&c.heads.streams, streamCost)()
		handler.ServeHTTP(w, r)
		if !c.trusted.Load() { // the request keeps its memory until the client has taken the answer
			_ = http.NewResponseController(w).Flush()
		}
		return
	}
	l := c.listener
	defer l.http2Requests.Add(-1)
	if l.http2Requests.Add(1) > int64(l.config.MaxConnections) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "this replica is overloaded: too many HTTP/2 requests are in progress", http.StatusServiceUnavailable)
		return
	}
	handler.ServeHTTP(w, r)
}

// hold adds a cost to one of the connection's counters, until release is called.
func (c *conn) hold(counter *atomic.Int64, cost int64) (release func()) {
	counter.Add(cost)
	c.updateHeadBudget()
	return func() {
		counter.Add(-cost)
		c.updateHeadBudget()
	}
}
