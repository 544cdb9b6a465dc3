package api

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// appender is an answer that writes its own JSON, without reflection.
type appender interface{ AppendJSON(b []byte) []byte }

// buffer holds the body of an answer.
type buffer []byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) free() {
	*b = (*b)[:0]
	if cap(*b) <= maxBodyBytes {
		buffers.Put(b)
	}
}

// encode returns an answer's JSON in a buffer, which the caller must free.
func encode(value appender) *buffer {
	b := newBuffer()
	*b = append(value.AppendJSON(*b), '\n')
	return b
}

// marshal writes an answer as JSON. It does not escape HTML, so attributes keep the spelling they were sent with.
func marshal(w io.Writer, value any) error {
	direct, ok := value.(appender)
	if !ok {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	b := encode(direct)
	defer b.free()
	_, err := w.Write(*b)
	return err
}

// appendMarshaled is AppendJSON for a value that is too rare to need its own.
func appendMarshaled(b []byte, value any) []byte {
	text, _ := jsonv2.Marshal(value, jsontext.AllowInvalidUTF8(true)) // the answers' types hold nothing that could fail
	return append(b, text...)
}

// unmarshal decodes a body for huma, which calls it twice: for a generic value to check against the
// schema, and then for the operation's input. It replaces the decoder's errors, because those can quote the body.
func unmarshal(data []byte, into any) error {
	if jsonv2.Unmarshal(data, into, shallow) != nil {
		return errors.New("a value has the wrong type or is out of range, or there are too many")
	}
	return nil
}

// shallow makes a generic value only of what the schemas describe, because it can take 40 times the
// size of its text. No schema looks into attributes, or deeper than a field's own members.
var shallow = jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(func(in *jsontext.Decoder, value *any) error {
	const maxTokens = 128 // in one object or array, where a member has two
	depth := in.StackDepth()
	_, tokens := in.StackIndex(depth)
	isObject, isArray := in.PeekKind() == '{', in.PeekKind() == '['
	switch {
	case tokens > maxTokens:
		return errors.New("too many values")
	case isObject && in.StackPointer() == "/attributes", (isObject || isArray) && depth > 1:
		*value = emptyMap
		return in.SkipValue()
	}
	return errors.ErrUnsupported // the decoder then does as usual
}))

var emptyMap = map[string]any{}

// jsonInt is a whole number from 0 up that may also be written 60.0 or 6e1, as JSON Schema allows.
type jsonInt int

func (n *jsonInt) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	number, err := strconv.ParseFloat(string(data), 64)
	if err != nil || number < 0 || number >= 1<<53 || number != math.Trunc(number) {
		return errors.New("not a whole number from 0 up")
	}
	*n = jsonInt(number)
	return nil
}

// or returns an optional field's value, or its default.
func or[T any](field *T, otherwise T) T {
	if field == nil {
		return otherwise
	}
	return *field
}
