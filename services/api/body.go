package api

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// cleanJSON returns a body as strict JSON. It repairs two things that real callers send: the [] that
// PHP writes for an empty map, and broken text in a field that only describes, such as a user agent
// that was cut in the middle of an emoji. Broken text anywhere else would change its meaning.
func cleanJSON(body []byte) ([]byte, *Problem) {
	if jsontext.Value(body).IsValid() && !bytes.Contains(body, []byte("[]")) {
		return body, nil
	}
	if body[0] != '{' || !jsontext.Value(body).IsValid(jsontext.AllowInvalidUTF8(true)) {
		return body, whyNotJSON(body)
	}

	decoder := jsontext.NewDecoder(bytes.NewReader(body), jsontext.AllowInvalidUTF8(true))
	_, _ = decoder.ReadToken() // the brace; the body is valid but for its text
	var members [][]byte
	for decoder.PeekKind() != '}' {
		name, _ := decoder.ReadValue()
		name = name.Clone()
		value, _ := decoder.ReadValue()
		value = value.Clone()
		switch field := string(name); {
		case (field == `"attributes"` || field == `"set"` || field == `"client"`) && string(value) == "[]":
			value = jsontext.Value("{}")
		case field == `"client"` || field == `"reason"` || field == `"cookies"`:
			_ = value.Format(jsontext.AllowInvalidUTF8(true)) // writes U+FFFD for what is broken
		}
		members = append(members, fmt.Appendf(nil, "%s:%s", name, value))
	}
	body = fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
	return body, whyNotJSON(body)
}

// whyNotJSON returns nil for strict JSON.
func whyNotJSON(body []byte) *Problem {
	if jsontext.Value(body).IsValid() {
		return nil
	}
	_, err := jsontext.NewDecoder(bytes.NewReader(body)).ReadValue()
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return malformed("the body holds more than one JSON value")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return malformed(fmt.Sprintf("the body repeats a key at byte %d", syntax.ByteOffset))
	case !jsontext.Value(body).IsValid(jsontext.AllowInvalidUTF8(true)):
		return malformed(fmt.Sprintf("the body is not JSON in UTF-8: it goes wrong at byte %d", syntax.ByteOffset))
	}
	field := mention("body" + strings.ReplaceAll(string(syntax.JSONPointer), "/", "."))
	if body[syntax.ByteOffset] == '\\' {
		return malformed(field + `: it holds an unpaired surrogate (\ud800 to \udfff), as when text is cut in the middle of an emoji`)
	}
	return malformed(field + ": it holds bytes that are not UTF-8")
}
