package session

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on a session's attributes, after merging.
const (
	MaxAttributeBytes = 64 << 10
	MaxAttributeKeys  = 256
	MaxAttributeDepth = 32
)

// JSON never holds a raw control character, so two of them can frame its members.
const (
	keyEnd   = '\x1f'
	valueEnd = '\x1e'
)

// Attributes is a JSON object in the form that scripts merge without parsing JSON: each member
// is its quoted key, 0x1F, its compact value, 0x1E. In a patch, null removes the key.
type Attributes string

// UnmarshalJSON keeps each value as it was written, but for white space.
func (a *Attributes) UnmarshalJSON(data []byte) error {
	if jsonv2.Unmarshal(data, a) != nil {
		return errNotAnObject
	}
	return nil
}

var errNotAnObject = Errorf(ErrInvalid, "attributes must be a JSON object, without a repeated key or text that is not Unicode")

// UnmarshalJSONFrom is UnmarshalJSON within a larger text, which it reads only once.
func (a *Attributes) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	switch first, err := decoder.ReadToken(); {
	case err != nil || first.Kind() == 'n':
		return err
	case first.Kind() != '{':
		return errNotAnObject
	}
	members := make([]byte, 0, 256)
	for decoder.PeekKind() != '}' {
		key, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		members = append(AppendString(members, key.String()), keyEnd) // one spelling for each key
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		members = append(appendCompact(members, value), valueEnd)
	}
	*a = Attributes(members)
	_, err := decoder.ReadToken() // the brace
	return err
}

// appendCompact appends a valid value without the white space between its tokens.
func appendCompact(b []byte, value jsontext.Value) []byte {
	hasSpace := slices.ContainsFunc([]byte(" \t\r\n"), func(space byte) bool { return bytes.IndexByte(value, space) >= 0 })
	if hasSpace && value.Kind() != '"' {
		value = value.Clone()
		_ = value.Compact() // it fails only for an invalid value
	}
	return append(b, value...)
}

// MarshalJSON returns the object.
func (a Attributes) MarshalJSON() ([]byte, error) {
	return a.AppendJSON(make([]byte, 0, len(a)+2)), nil
}

// AppendJSON appends what MarshalJSON returns.
func (a Attributes) AppendJSON(b []byte) []byte {
	b = append(b, '{')
	if a == "" {
		return append(b, '}')
	}
	for key, value := range a.members {
		b = append(append(append(append(b, key...), ':'), value...), ',')
	}
	b[len(b)-1] = '}'
	return b
}

// AppendString appends text as a JSON string, always in the same spelling.
func AppendString(b []byte, text string) []byte {
	b, _ = jsontext.AppendQuote(b, text) // its only complaint is invalid UTF-8, which it replaces
	return b
}

func (a Attributes) members(yield func(key, value string) bool) {
	for rest := string(a); rest != ""; {
		var member string
		member, rest, _ = strings.Cut(rest, string(valueEnd))
		key, value, _ := strings.Cut(member, string(keyEnd))
		if !yield(key, value) {
			return
		}
	}
}

// Validate checks the members that a patch sets against the limits.
func (a Attributes) Validate() error {
	size, keys := len("{"), 0
	for key, value := range a.members {
		if value == "null" {
			continue
		}
		size += len(key) + len(":") + len(value) + len(",")
		keys++
		if 1+depth(value) > MaxAttributeDepth {
			return Errorf(ErrInvalid, "attributes nest deeper than %d levels", MaxAttributeDepth)
		}
	}
	switch {
	case size > MaxAttributeBytes:
		return ErrAttributeBytes
	case keys > MaxAttributeKeys:
		return ErrAttributeKeys
	}
	return nil
}

// The two ways in which attributes outgrow a session.
var (
	ErrAttributeBytes = Errorf(ErrTooLarge, "the session's attributes would exceed 64 KiB")
	ErrAttributeKeys  = Errorf(ErrTooLarge, "the session's attributes would exceed %d keys", MaxAttributeKeys)
)

func depth(value string) int {
	if strings.Count(value, "[")+strings.Count(value, "{") < MaxAttributeDepth {
		return 0 // too few brackets to matter
	}
	deepest := 0
	for decoder := jsontext.NewDecoder(strings.NewReader(value)); ; {
		if _, err := decoder.ReadToken(); err != nil {
			return deepest
		}
		deepest = max(deepest, decoder.StackDepth())
	}
}

// Without returns the members whose keys other does not name.
func (a Attributes) Without(other Attributes) Attributes {
	named := map[string]bool{}
	for key := range other.members {
		named[key] = true
	}
	return a.filter(func(key, _ string) bool { return !named[key] })
}

// Merged returns the attributes after a patch, as lua/lib/attributes.lua would store them:
// a key that is held keeps its place, and new keys follow in the patch's order.
func (a Attributes) Merged(patch Attributes) Attributes {
	pending := maps.Collect(patch.members)
	merged := make([]byte, 0, len(a)+len(patch))
	for key, value := range a.members {
		if patched, isNamed := pending[key]; isNamed {
			value = patched
			delete(pending, key)
		}
		if value != "null" {
			merged = appendMember(merged, key, value)
		}
	}
	for key, value := range patch.members {
		if _, isNew := pending[key]; isNew && value != "null" {
			merged = appendMember(merged, key, value)
		}
	}
	return Attributes(merged)
}

// Withheld returns the members as a private session's event shows them: each value is empty, but for a null.
func (a Attributes) Withheld() Attributes {
	var withheld []byte
	for key, value := range a.members {
		if value != "null" {
			value = ""
		}
		withheld = appendMember(withheld, key, value)
	}
	return Attributes(withheld)
}

func appendMember(b []byte, key, value string) []byte {
	b = append(append(b, key...), keyEnd)
	return append(append(b, value...), valueEnd)
}

// LoginAttributes holds parts of the keys under which Spring Security, Passport, Django and Flask-Login store a login.
var LoginAttributes = []string{`:SPRING_SECURITY_CONTEXT"`, `:passport"`, `:_auth_user_`, `:_user_id"`}

// Excess returns the names of the members that must go for the rest to fit beside a valid patch: the largest first, and a login last.
func (a Attributes) Excess(patch Attributes) (names []string) {
	for a = a.Without(patch); a != "" && errors.Is((a+patch).Validate(), ErrTooLarge); {
		largest, size := "", 0
		for key, value := range a.members {
			weight := len(key) + len(value)
			if slices.ContainsFunc(LoginAttributes, func(part string) bool { return strings.Contains(key, part) }) {
				weight = 1
			}
			if weight > size {
				largest, size = key, weight
			}
		}
		a = a.filter(func(key, _ string) bool { return key != largest })
		var name string
		_ = json.Unmarshal([]byte(largest), &name) // a key is a JSON string
		names = append(names, name)
	}
	return names
}

// Removals returns the members of a patch that remove their keys.
func (a Attributes) Removals() Attributes {
	return a.filter(func(_, value string) bool { return value == "null" })
}

// Settings returns the members of a patch that set their keys.
func (a Attributes) Settings() Attributes {
	if !strings.Contains(string(a), string(keyEnd)+"null"+string(valueEnd)) {
		return a
	}
	return a.filter(func(_, value string) bool { return value != "null" })
}

// Names returns the members' names.
func (a Attributes) Names() []string {
	var empty []byte
	for key := range a.members {
		empty = appendMember(empty, key, "")
	}
	_, names := Attributes(empty).SplitWithheld()
	return names
}

// HasKeyWith reports whether a key holds a text.
func (a Attributes) HasKeyWith(text string) bool {
	return strings.Contains(string(a), text) && a.filter(func(key, _ string) bool { return strings.Contains(key, text) }) != ""
}

// Text returns the value of a member that is a string without escapes, or else nothing.
func (a Attributes) Text(name string) string {
	for key, value := range a.members {
		if strings.Trim(key, `"`) == name && strings.HasPrefix(value, `"`) {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}

// Setting returns the patch that sets one key to a string.
func Setting(name, text string) Attributes {
	return Attributes(appendMember(nil, string(AppendString(nil, name)), string(AppendString(nil, text))))
}

// WithoutPrefix returns the members whose keys do not begin with a prefix that needs no escapes.
func (a Attributes) WithoutPrefix(prefix string) Attributes {
	return a.filter(func(key, _ string) bool { return !strings.HasPrefix(key, `"`+prefix) })
}

// Containing returns the members whose values hold a text.
func (a Attributes) Containing(text string) Attributes {
	return a.filter(func(_, value string) bool { return strings.Contains(value, text) })
}

// jsonString matches each string of a valid JSON value.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// MapStrings rewrites each string within the values, as JSON spells it. If that would break the JSON, the string stays.
func (a Attributes) MapStrings(rewrite func(quoted string) string) Attributes {
	var mapped strings.Builder
	for key, value := range a.members {
		value = jsonString.ReplaceAllStringFunc(value, func(quoted string) string {
			if rewritten := rewrite(quoted); jsontext.Value(rewritten).IsValid() {
				return rewritten
			}
			return quoted
		})
		mapped.WriteString(key + string(keyEnd) + value + string(valueEnd))
	}
	return Attributes(mapped.String())
}

// SplitWithheld separates the shown and the withheld attributes of a private session's event. A withheld value is stored empty.
func (a Attributes) SplitWithheld() (shown Attributes, withheld []string) {
	if !strings.Contains(string(a), string(keyEnd)+string(valueEnd)) {
		return a, nil
	}
	for key, value := range a.members {
		if value == "" {
			name, _ := jsontext.AppendUnquote(nil, key) // AppendString has quoted it
			withheld = append(withheld, string(name))
		}
	}
	return a.filter(func(_, value string) bool { return value != "" }), withheld
}

// Removing returns the patch that removes the named keys.
func Removing(names []string) Attributes {
	var patch []byte
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		patch = append(AppendString(patch, name), string(keyEnd)+"null"+string(valueEnd)...)
	}
	return Attributes(patch)
}

func (a Attributes) filter(keep func(key, value string) bool) Attributes {
	var kept strings.Builder
	for key, value := range a.members {
		if keep(key, value) {
			kept.WriteString(key + string(keyEnd) + value + string(valueEnd))
		}
	}
	return Attributes(kept.String())
}
