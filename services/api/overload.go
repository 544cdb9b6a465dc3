package api

import (
	"net/http"
	"time"
)

// The refusals for overload.
var (
	tooManyRequests = overload("too many requests of this kind are under way")
	tooManyBytes    = overload("too many large bodies are under way")
	tooManyBatches  = overload("too many batches of events are being pulled")
)

// overloadCauses gives each refusal for overload its label in the metrics.
var overloadCauses = map[*Problem]string{tooManyRequests: "requests", tooManyBytes: "bytes", tooManyBatches: "bytes"}

var callerGone = problem(http.StatusServiceUnavailable, "store_unavailable", "the caller closed its connection, so nothing was done")

// refusedBodyTime is how long a client may go on sending a body that has been refused.
const refusedBodyTime = 500 * time.Millisecond

func overload(cause string) *Problem {
	return problem(http.StatusServiceUnavailable, "store_unavailable", "this replica is overloaded: "+cause)
}

// refuse answers with a problem, and counts it if it is an overload.
func (e *endpoint) refuse(w http.ResponseWriter, r *http.Request, refusal *Problem) reply {
	if cause, ok := overloadCauses[refusal]; ok {
		e.metrics.countShed(e.class, cause)
		// A flood of costly requests comes on as many connections, and an idle connection takes memory.
		// The connections of cheap requests stay open, because a new one would cost more than the request.
		if refusal != tooManyRequests || e.class == scan || e.class == wait {
			closeAfterAnswer(w, r)
		}
	}
	return reply{status: refusal.write(w)}
}

// closeAfterAnswer ends a request's connection, unless other requests share it under HTTP/2.
func closeAfterAnswer(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
		// Before it closes, net/http reads the rest of the body, so that the client can finish
		// writing and read the answer. Do not wait long for a slow client.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(refusedBodyTime))
	}
}
