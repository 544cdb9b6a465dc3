package api

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	maxBodyBytes = 128 << 10
	bodyTimeout  = 5 * time.Second
)

var (
	bodyTooLarge = problem(http.StatusRequestEntityTooLarge, "too_large", "the body is larger than 128 KiB")
	pullTooLarge = problem(http.StatusRequestEntityTooLarge, "too_large", "the body of a pull is larger than 8 KiB")
)

// readBody returns a request's body without the white space around it. It is nil if the body is
// missing, null or []. The Content-Type is ignored, because curl calls every body a form by default.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request) ([]byte, *Problem) {
	var body []byte
	if r.ContentLength > maxBodyBytes {
		w.Header().Set("Connection", "close")
		return nil, bodyTooLarge
	} else if r.ContentLength != 0 {
		control := http.NewResponseController(w)
		_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // net/http supports it
		var refusal *Problem
		if body, refusal = s.receive(http.MaxBytesReader(w, r.Body, maxBodyBytes), int(r.ContentLength), control); refusal != nil {
			return nil, refusal
		}
		_ = control.SetReadDeadline(time.Time{})
	}
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); len(body) == 0 || string(body) == "null" || string(body) == "[]" {
		return nil, nil
	} else if cap(body) > 2*max(len(body), smallBytes) {
		body = bytes.Clone(body) // from here on only its length is counted, so it must not hold much more
	}
	return body, nil
}

// receive reads a body of the given size, which is negative if the client has not declared it.
func (s *Server) receive(source io.Reader, size int, control *http.ResponseController) (body []byte, _ *Problem) {
	if size < 0 { // read a little, to learn whether the body is small
		ahead := bufio.NewReaderSize(source, smallBytes+1)
		start, err := ahead.Peek(smallBytes + 1)
		if errors.Is(err, io.EOF) {
			return start, nil
		} else if err != nil {
			return nil, readProblem(err)
		}
		source, size = ahead, maxBodyBytes
	}

	var err error
	read := func() {
		// With MinRead bytes to spare, the buffer finds the end of the body without growing.
		into := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err = into.ReadFrom(source)
		body = into.Bytes()
	}
	if size <= smallBytes {
		read()
	} else if !s.capacity.largeBodies.waiting.hasRoom(int64(size)) || !s.capacity.receiving.run(size, control.SetReadDeadline, read) {
		return nil, tooManyBytes
	}
	return body, readProblem(err)
}

func readProblem(err error) *Problem {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*http.MaxBytesError)):
		return bodyTooLarge
	}
	return malformed("the body was cut short, or took more than 5 seconds")
}
