//go:build upgrade

package upgrade_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
)

var offline kubetool.Cluster

// schema is the part of JSON Schema that names things. Chart values and custom resources both use it.
type schema struct {
	Ref                  string `json:"$ref"`
	Definitions          map[string]schema
	Properties           map[string]schema
	Items                *schema
	AdditionalProperties any // a schema or a boolean
	AllOf, AnyOf, OneOf  []schema
	Enum                 []any
}

// names lists the path of every field at or below path, and each value of an enumeration.
func (s schema) names(t *testing.T, root schema, path string) []string {
	t.Helper()
	names := []string{path}
	if s.Ref != "" {
		section, name, _ := strings.Cut(strings.TrimPrefix(s.Ref, "#/"), "/")
		target, found := map[string]map[string]schema{"definitions": root.Definitions, "properties": root.Properties}[section][name]
		require.True(t, found, "%s leads nowhere", s.Ref)
		names = append(names, target.names(t, root, path)...)
	}
	for _, value := range s.Enum {
		names = append(names, fmt.Sprintf("%s=%v", path, value))
	}
	for name, field := range s.Properties {
		names = append(names, field.names(t, root, path+"."+name)...)
	}
	for _, choices := range [][]schema{s.AllOf, s.AnyOf, s.OneOf} {
		for _, choice := range choices {
			names = append(names, choice.names(t, root, path)...)
		}
	}
	if s.Items != nil {
		names = append(names, s.Items.names(t, root, path+"[]")...)
	}
	if entries, isSchema := s.AdditionalProperties.(map[string]any); isSchema {
		text, err := yaml.Marshal(entries)
		require.NoError(t, err)
		names = append(names, parse[schema](t, string(text)).names(t, root, path+".*")...)
	}
	return names
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

// chartValues lists the values that a chart's schema allows. Helm refuses any other.
func chartValues(t *testing.T, chart string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(chart, "values.schema.json"))
	require.NoError(t, err)
	root := parse[schema](t, string(text))
	return root.names(t, root, "")
}

// resource is a rendered resource. Only a CustomResourceDefinition has versions.
type resource struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Versions []struct {
			Name   string
			Served bool
			Schema struct{ OpenAPIV3Schema schema }
		}
	}
}

// rendered lists the resources that a chart renders, and the fields of the custom resources that it defines.
func rendered(t *testing.T, chart string, flags ...string) (names []string) {
	t.Helper()
	for document := range strings.SplitSeq(offline.Helm(t, append([]string{"template", "shop", chart, "--skip-tests"}, flags...)...), "\n---\n") {
		r := parse[resource](t, document)
		names = append(names, r.Kind+"/"+r.Metadata.Name)
		for _, version := range r.Spec.Versions {
			if root := version.Schema.OpenAPIV3Schema; version.Served {
				names = append(names, root.names(t, root, r.Metadata.Name+"/"+version.Name)...)
			}
		}
	}
	return names
}

func TestEveryReleasedChartValueAndCustomResourceFieldIsKept(t *testing.T) {
	t.Parallel()
	for name, turnOn := range map[string]string{
		"sojourn":          "--values=" + released(t, "e2e/charts/testdata/everything.yaml"),
		"sojourn-operator": "--set=networkPolicy.enabled=true,serviceMonitor.enabled=true",
	} {
		release, today := released(t, "charts/"+name), kubetool.Chart(name)
		assert.Empty(t, gone(chartValues(t, release), chartValues(t, today)), "values of %s", name)
		// Many users keep an edited copy of the whole values file.
		flags := []string{"--values=" + filepath.Join(release, "values.yaml"), turnOn}
		before := rendered(t, release, flags...)
		if name == "sojourn" { // the upgrade steps of CHANGELOG.md
			flags = append(flags, "--set=auth.callers[0].realm=default,logBurst=null,api.takeover=null")
		}
		assert.Empty(t, gone(before, rendered(t, today, flags...)), "resources and fields of %s", name)
	}
}

func TestARemovedChartValueIsNoticed(t *testing.T) {
	t.Parallel()
	before := chartValues(t, released(t, "charts/sojourn"))
	for text, lost := range map[string]string{`"caKey"`: ".redis.caKey", `"valueFrom"`: ".api.extraEnv[].valueFrom", `"warn"`: ".logLevel=warn"} {
		edited := editedCopy(t, "charts/sojourn", "values.schema.json", text, `"other"`)
		assert.Contains(t, gone(before, chartValues(t, edited)), lost)
	}
}

func TestARemovedCustomResourceFieldIsNoticed(t *testing.T) {
	t.Parallel()
	const chart = "charts/sojourn-operator"
	edited := editedCopy(t, chart, "definitions/sojourn.dev_sessionstores.yaml", " sentinelMaster:", " other:")
	assert.Equal(t, []string{"sessionstores.sojourn.dev/v1alpha1.spec.redis.sentinelMaster"},
		gone(rendered(t, released(t, chart)), rendered(t, edited)))
}
