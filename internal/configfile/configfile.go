// Package configfile reads the files and settings that people write for Sojourn. They may hold
// secrets anywhere, so no error quotes their contents.
package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text, without a byte order mark.
func Read(path string) ([]byte, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return Text(data)
}

// ReadBytes returns a file as it is. It is for PEM, where joined files may each have their own encoding.
func ReadBytes(path string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") { // the error of ReadFile would print the key
		return nil, errors.New("give the path of a file, not its PEM text")
	}
	return os.ReadFile(path) //nolint:gosec // the path is a setting
}

// Text returns the contents of a file or of a Secret as UTF-8, without a byte order mark.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	return text, err
}

// Secret returns the one line that a file holds, without the white space around it. Quotes stay,
// because a password may really have them.
func Secret(path string) (string, error) {
	text, err := Read(path)
	if err != nil {
		return "", err
	}
	switch secret := strings.TrimSpace(string(text)); {
	case secret == "":
		return "", fmt.Errorf("%s is empty", path)
	case strings.ContainsAny(secret, "\r\n"):
		return "", fmt.Errorf("%s holds more than one line", path)
	default:
		return secret, nil
	}
}

// quoted matches the part of a YAML error that quotes the file.
var quoted = regexp.MustCompile(" ?(['\"`]).*['\"`]")

// List decodes a YAML list whose entries have only the named fields, and passes each to add.
func List[T any](text []byte, fields []string, add func(T) error) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("it is not YAML: %s", quoted.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), ""))
		}
		list := document.Content[0]
		if list.Kind != yaml.SequenceNode && list.Tag != "!!null" {
			return fmt.Errorf("it must be a list, each entry beginning with \"- %s:\"", fields[0])
		}
		for _, node := range list.Content {
			entry, err := decode[T](node, fields)
			if err == nil {
				err = add(entry)
			}
			if err != nil {
				return fmt.Errorf("the entry on line %d: %w", node.Line, err)
			}
		}
	}
}

func decode[T any](node *yaml.Node, fields []string) (entry T, err error) {
	known := strings.Join(fields, ", ")
	var held map[string]yaml.Node
	if node.Decode(&held) != nil {
		return entry, fmt.Errorf("it must have the fields %s, each once", known)
	}
	for field, value := range held {
		if !slices.Contains(fields, field) {
			return entry, fmt.Errorf("line %d has an unknown field; the fields are %s", value.Line, known)
		}
		// An absent realm has a meaning of its own, which a template's unset variable must not take on.
		if field == "realm" && value.Kind == yaml.ScalarNode && (value.Tag == "!!null" || strings.TrimSpace(value.Value) == "") {
			return entry, errors.New("realm is empty; name one, or leave the field out")
		}
	}
	if node.Decode(&entry) != nil {
		return entry, errors.New("a field that takes text holds a list or a map; put quotes around its value")
	}
	return entry, nil
}

// Words is a YAML list of words, which may also be written as "a, b".
type Words []string

// UnmarshalYAML reads either form.
func (w *Words) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return node.Decode((*[]string)(w))
	}
	*w = strings.FieldsFunc(node.Value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	return nil
}
