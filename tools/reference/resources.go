package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

type schema struct {
	Description string
	Default     any
	Properties  map[string]schema
	Required    []string
}

// specReference lists the fields of a CRD's spec.
func specReference(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema map[string]schema
			}
		}
	}
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return "", err
	}
	return fields("", crd.Spec.Versions[0].Schema["openAPIV3Schema"].Properties["spec"]), nil
}

func fields(prefix string, object schema) string {
	var list strings.Builder
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field := object.Properties[name]
		// An object with optional fields is a group of settings. One without is a reference, such as {name, key}.
		if len(field.Properties) > len(field.Required) {
			list.WriteString(fields(prefix+name+".", field))
			continue
		}
		note := ""
		if field.Default != nil {
			note = fmt.Sprintf(" (default `%v`)", field.Default)
		}
		// A description is a Go comment, so its first word repeats the field's name.
		description := strings.Fields(field.Description)[1:]
		fmt.Fprintf(&list, "- `%s`%s %s\n", prefix+name, note, strings.Join(description, " "))
	}
	return list.String()
}
