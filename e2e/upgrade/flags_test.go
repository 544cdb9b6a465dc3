//go:build upgrade

package upgrade_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

var (
	commandSection = regexp.MustCompile(`(?s)\nCOMMANDS:\n(.*?)(\n\n[A-Z]|$)`)
	commandName    = regexp.MustCompile(`(?m)^ +([a-z][\w-]*)`)
	// An option's spellings end where two spaces set off its description, which may mention other flags.
	optionColumn = regexp.MustCompile(`(?m)^ +(--.*?)(  |$)`)
	flagName     = regexp.MustCompile(`--?[a-z][\w-]*`)
	variableName = regexp.MustCompile(`\$SOJOURN_\w+`)
)

// program runs with arguments, and returns what it printed.
type program func(args ...string) string

func programAt(t *testing.T, path string) program {
	return func(args ...string) string { return output(t, "", path, args...) }
}

// commandLine lists the subcommands, flags and variables in the help of a command and of all below it.
func commandLine(run program, command ...string) (names []string) {
	help := run(append(slices.Clone(command), "--help")...)
	add := func(found ...string) {
		for _, name := range found {
			names = append(names, strings.Join(append(slices.Clone(command), name), " "))
		}
	}
	add(variableName.FindAllString(help, -1)...)
	for _, option := range optionColumn.FindAllStringSubmatch(help, -1) {
		add(flagName.FindAllString(option[1], -1)...)
	}
	if section := commandSection.FindStringSubmatch(help); section != nil {
		for _, match := range commandName.FindAllStringSubmatch(section[1], -1) {
			add(match[1])
			if match[1] != "help" {
				names = append(names, commandLine(run, append(slices.Clone(command), match[1])...)...)
			}
		}
	}
	return names
}

func TestEveryReleasedCommandAndFlagIsKept(t *testing.T) {
	t.Parallel()
	removed := []string{ // each has its upgrade step in CHANGELOG.md
		"api $SOJOURN_LOG_BURST", "api $SOJOURN_TAKEOVER", "api --log-burst", "api --takeover",
		"dev $SOJOURN_LOG_BURST", "dev $SOJOURN_TAKEOVER", "dev --log-burst", "dev --takeover",
		"janitor $SOJOURN_LOG_BURST", "janitor --log-burst",
	}
	assert.Equal(t, removed, gone(commandLine(programAt(t, releasedProgram(t, "sojourn"))), commandLine(programAt(t, harness.Binary(t)))))
}

func TestEveryReleasedOperatorFlagIsKept(t *testing.T) {
	t.Parallel()
	before := commandLine(programAt(t, releasedProgram(t, "sojourn-operator")))
	require.Contains(t, before, "--lease")
	assert.Empty(t, gone(before, commandLine(func(args ...string) string {
		operator := controlplane.New(t).OperatorAs(client.ObjectKey{Namespace: "default", Name: controlplane.Release}, args...)
		require.Zero(t, operator.Wait())
		return operator.Output()
	})))
}

func TestARemovedCommandOrFlagIsNoticed(t *testing.T) {
	t.Parallel()
	release := programAt(t, releasedProgram(t, "sojourn"))
	reduced := func(args ...string) string {
		return regexp.MustCompile(`(?m)^ +(--settle|openapi) .*\n`).ReplaceAllString(release(args...), "")
	}
	assert.Equal(t, []string{"openapi", "openapi --help", "openapi -h", "spring audit $SOJOURN_SETTLE", "spring audit --settle"},
		gone(commandLine(release), commandLine(reduced)))
}
