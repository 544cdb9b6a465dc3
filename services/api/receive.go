package api

import (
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

// requestBody is a body without the white space around it. Its text is nil if it is missing, null or [].
type requestBody struct {
	text     []byte
	reserved int // bytes of the budget, which must be released even after a refusal
}

// readBody ignores the Content-Type, because curl calls every body a form by default.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request) (requestBody, *Problem) {
	if r.ContentLength == 0 {
		return requestBody{}, nil
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // net/http supports it
	body, refusal := s.receive(r.Body, r.ContentLength, control)
	if refusal == bodyTooLarge {
		closeAfterAnswer(w, r)
	}
	if refusal != nil {
		return body, refusal
	}
	_ = control.SetReadDeadline(time.Time{})

	body.text = bytes.TrimSpace(bytes.TrimPrefix(body.text, []byte("\ufeff")))
	if len(body.text) == 0 || string(body.text) == "null" || string(body.text) == "[]" {
		body.text = nil
	}
	return body, nil
}

// receive reads a body of the given size, which is negative if the client has not declared it.
func (s *Server) receive(source io.Reader, size int64, control *http.ResponseController) (requestBody, *Problem) {
	var start []byte
	switch {
	case size > maxBodyBytes:
		return requestBody{}, bodyTooLarge
	case size < 0: // read a little, to learn whether the body is small
		text, refusal := readUpTo(source, nil, smallBytes)
		if refusal != bodyTooLarge {
			return requestBody{text: text}, refusal
		}
		start, size = text, maxBodyBytes
	case size <= smallBytes:
		text, refusal := readUpTo(source, nil, int(size))
		return requestBody{text: text}, refusal
	}

	t := &transfer{bytes: 2 * int(size), setDeadline: control.SetReadDeadline}
	if !s.limits.bytes.beginBody(t) {
		return requestBody{}, tooManyBytes
	}
	text, refusal := readUpTo(source, start, int(size))
	if !s.limits.bytes.finish(t) {
		return requestBody{}, tooManyBytes
	}
	return requestBody{text: text, reserved: t.bytes}, refusal
}

// readUpTo returns start and what follows it in source. If there is more than size, it also returns bodyTooLarge.
func readUpTo(source io.Reader, start []byte, size int) ([]byte, *Problem) {
	text := append(make([]byte, 0, size+1), start...)
	for {
		n, err := source.Read(text[len(text):cap(text)])
		text = text[:len(text)+n]
		switch {
		case len(text) > size:
			return text, bodyTooLarge
		case errors.Is(err, io.EOF):
			return text, nil
		case err != nil:
			return nil, malformed("the body was cut short, or took more than 5 seconds")
		}
	}
}
