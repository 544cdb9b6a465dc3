package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

// marshal writes an answer as JSON.
func marshal(w io.Writer, value any) error {
	text, err := wire.Marshal(value)
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}

// unmarshal decodes a body for huma. It accepts numbers of any size, which attributes may hold. It replaces
// the decoder's errors, because those can quote the body.
func unmarshal(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(into)
	if err != nil && !errors.Is(err, session.ErrInvalid) {
		return errors.New("a value has the wrong type or is out of range")
	}
	return err
}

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
