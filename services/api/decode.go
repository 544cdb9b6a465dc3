package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// bodyDecoder checks a body against its schema and fills its Go value in one pass. huma takes two,
// and its first builds a map for every object in the attributes, which can be 25 times the body's size.
//
// It only accepts. Whatever is wrong, or of a type that it does not know, is left to huma, so the
// schema stays the one source of rules and of errors.
type bodyDecoder struct {
	registry huma.Registry
	schema   *huma.Schema
	goType   reflect.Type
	members  map[string]member // nil unless the value is a struct
}

// member is one field of a struct.
type member struct {
	*bodyDecoder
	index    []int
	required bool
}

func newBodyDecoder(registry huma.Registry, schema *huma.Schema, goType reflect.Type) *bodyDecoder {
	if schema.Ref != "" {
		schema = registry.SchemaFromRef(schema.Ref)
	}
	d := &bodyDecoder{registry: registry, schema: schema, goType: goType}
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if goType.Kind() != reflect.Struct || schema.Type != huma.TypeObject {
		return d
	}
	d.members = map[string]member{}
	for _, field := range reflect.VisibleFields(goType) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if property := schema.Properties[name]; property != nil {
			if property.Default != nil {
				panic("only huma's own decoding applies the default tag of " + field.Name + "; apply it in the handler")
			}
			d.members[name] = member{newBodyDecoder(registry, property, field.Type), field.Index, slices.Contains(schema.Required, name)}
		}
	}
	return d
}

// decode returns the body's value, or the zero reflect.Value if it does not accept the body.
func (d *bodyDecoder) decode(body []byte) reflect.Value {
	in := jsontext.NewDecoder(bytes.NewBuffer(body)) // it refuses repeated names and bad UTF-8, and reads a Buffer in place
	value := reflect.New(d.goType).Elem()
	if !d.fill(in, value) {
		return reflect.Value{}
	}
	if _, err := in.ReadToken(); !errors.Is(err, io.EOF) {
		return reflect.Value{}
	}
	return value
}

func (d *bodyDecoder) fill(in *jsontext.Decoder, into reflect.Value) bool {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if d.members != nil {
		return d.fillStruct(in, into)
	}
	text, err := in.ReadValue()
	if err != nil {
		return false
	}
	switch target := into.Addr().Interface().(type) {
	case *session.Attributes:
		return text.Kind() == '{' && target.UnmarshalJSON(text) == nil
	case *whole:
		return text.Kind() == '0' && d.allows(json.Number(text)) && target.UnmarshalJSON(text) == nil
	case *bool:
		*target = text.Kind() == 't'
		return (*target || text.Kind() == 'f') && d.allows(*target)
	case *time.Time:
		unquoted, err := jsontext.AppendUnquote(nil, text)
		return err == nil && d.allows(string(unquoted)) && target.UnmarshalJSON(text) == nil
	case *[]string:
		var items []any
		return json.Unmarshal(text, &items) == nil && items != nil && d.allows(items) && json.Unmarshal(text, target) == nil
	case *string:
		unquoted, err := jsontext.AppendUnquote(nil, text)
		*target = string(unquoted)
		return err == nil && d.allows(*target)
	}
	return false
}

func (d *bodyDecoder) fillStruct(in *jsontext.Decoder, into reflect.Value) bool {
	if brace, err := in.ReadToken(); err != nil || brace.Kind() != '{' {
		return false
	}
	for missing := len(d.schema.Required); ; {
		name, err := in.ReadToken()
		if err != nil || name.Kind() == '}' {
			return err == nil && missing == 0
		}
		m, known := d.members[name.String()]
		switch {
		case !known:
			return false
		case !m.required && in.PeekKind() == 'n': // an optional field that is null counts as absent
			if in.SkipValue() != nil {
				return false
			}
		case !m.fill(in, into.FieldByIndex(m.index)):
			return false
		case m.required:
			missing--
		}
	}
}

// allows checks a string, number, boolean or list against the schema.
func (d *bodyDecoder) allows(value any) bool {
	var result huma.ValidateResult
	huma.Validate(d.registry, d.schema, &huma.PathBuffer{}, huma.ModeWriteToServer, value, &result)
	return len(result.Errors) == 0
}
