package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The parts of the help that urfave/cli prints.
var (
	summaryLine    = regexp.MustCompile(`^NAME:\n.*? - (.*)`)
	commandSection = regexp.MustCompile(`(?s)\nCOMMANDS:\n(.*?)(?:\n\n|$)`)
	commandLine    = regexp.MustCompile(`(?m)^ +([a-z][\w-]*)`)
	flagLine       = regexp.MustCompile(`(?m)^ +(--[\w-]+) ?(\w*).*?  +(.*?)(?: \(default: "?(.*?)"?\))? \[\$SOJOURN_\w+\]$`)
)

type flag struct {
	name, usage, defaultValue string
	commands                  []string // those that take the flag with this usage and default
}

// reference collects the commands and flags of several programs, in the order of their help.
type reference struct {
	commands strings.Builder
	flags    []*flag
}

// flagReference lists the commands, and then each flag once, under the commands that take it.
func flagReference(programs []string) (string, error) {
	var r reference
	for _, program := range programs {
		if err := r.read(program); err != nil {
			return "", err
		}
	}
	var headings []string
	sections := map[string]string{}
	for _, f := range r.flags {
		heading := strings.Join(f.commands, ", ")
		if sections[heading] == "" {
			headings = append(headings, heading)
		}
		sections[heading] += "- `" + f.name + "`" + defaultNote(f.defaultValue) + ": " + f.usage + "\n"
	}
	text := r.commands.String()
	for _, heading := range headings {
		text += "\n## " + heading + "\n\n" + sections[heading]
	}
	return text, nil
}

// read adds a command, or all the commands below it.
func (r *reference) read(program string, command ...string) error {
	output, err := exec.Command(program, slices.Concat(command, []string{"--help"})...).Output()
	if err != nil {
		return fmt.Errorf("%s %v --help: %w", program, command, err)
	}
	help := string(output)
	if section := commandSection.FindStringSubmatch(help); section != nil && !slices.Contains(command, "completion") {
		for _, line := range commandLine.FindAllStringSubmatch(section[1], -1) {
			if line[1] == "help" {
				continue
			}
			if err := r.read(program, slices.Concat(command, line[1:])...); err != nil {
				return err
			}
		}
		return nil
	}

	name := strings.Join(command, " ")
	if name == "" {
		name = filepath.Base(program)
	}
	fmt.Fprintf(&r.commands, "- `%s`: %s\n", name, summaryLine.FindStringSubmatch(help)[1])
	lines := flagLine.FindAllStringSubmatch(help, -1)
	if len(lines) != strings.Count(help, "[$SOJOURN_") {
		return fmt.Errorf("the help of %s has a flag that flagLine does not match", name)
	}
	for _, line := range lines {
		r.add(name, flag{name: line[1], usage: lowerPlaceholder(line[3], line[2]), defaultValue: line[4]})
	}
	return nil
}

func (r *reference) add(command string, f flag) {
	for _, known := range r.flags {
		if known.name == f.name && known.usage == f.usage && known.defaultValue == f.defaultValue {
			known.commands = append(known.commands, command)
			return
		}
	}
	f.commands = []string{command}
	r.flags = append(r.flags, &f)
}

// lowerPlaceholder turns "ADDRESS of the API" into "address of the API".
func lowerPlaceholder(usage, placeholder string) string {
	if placeholder == "URL" {
		return usage
	}
	return strings.Replace(usage, placeholder, strings.ToLower(placeholder), 1)
}

func defaultNote(value string) string {
	if value == "" || value == "false" {
		return ""
	}
	return " (`" + value + "`)"
}
