package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"
	"github.com/xhit/go-str2duration/v2"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
)

func variableName(flag string) string {
	return "SOJOURN_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// variable is the environment variable of a flag that is not text. The library parses such a value at
// once, so white space and quotes must be dropped as it is looked up.
func variable(flag string) cli.ValueSourceChain {
	return cli.NewValueSourceChain(cleanVariable(variableName(flag)))
}

// cleanVariable is a cli.EnvValueSource that cleans the value of the variable it names.
type cleanVariable string

func (v cleanVariable) Lookup() (string, bool) {
	value, found := os.LookupEnv(v.Key())
	return configfile.Clean(value), found
}

func (v cleanVariable) IsFromEnv() bool  { return true }
func (v cleanVariable) Key() string      { return string(v) }
func (v cleanVariable) String() string   { return "the variable " + v.Key() }
func (v cleanVariable) GoString() string { return v.String() }

// cleanTextFlags drops white space and quotes around every text flag, whether it came from a variable or not.
func cleanTextFlags(cmd *cli.Command) error {
	for _, flag := range cmd.Flags {
		text, ok := flag.(*cli.StringFlag)
		if !ok {
			continue
		}
		given := cmd.String(text.Name)
		switch clean := configfile.Clean(given); {
		case clean == given:
		case text.Name == "api-key" && clean != "" && configfile.Quoted(given): // package auth accepts the key with and without its quotes
		default:
			if err := cmd.Set(text.Name, clean); err != nil {
				return err
			}
		}
	}
	return nil
}

// watchRepeats returns a check that fails if a flag that takes one value was given two different ones.
// The library would keep the last. Its own OnlyOnce would print the value, which may be secret.
//
// A service does keep the last, since that is how a deployment's extra arguments override its own.
func watchRepeats(cmd *cli.Command) (check func() error) {
	if slices.Contains([]string{"api", "janitor", "gateway", "console", "dev"}, cmd.Name) {
		return func() error { return nil }
	}
	var err error
	for _, flag := range cmd.Flags {
		refuse := func() { err = fmt.Errorf("--%s is given twice, with different values; give it once", flag.Names()[0]) }
		switch flag := flag.(type) {
		case *cli.StringFlag:
			flag.Validator = onChange[string](refuse)
		case *cli.IntFlag:
			flag.Validator = onChange[int](refuse)
		case *cli.BoolFlag:
			flag.Validator = onChange[bool](refuse)
		}
	}
	return func() error { return err }
}

// onChange returns a flag's Validator, which calls changed when a value differs from the one before.
func onChange[T comparable](changed func()) func(T) error {
	var last *T
	return func(value T) error {
		if last != nil && *last != value {
			changed()
		}
		last = &value
		return nil
	}
}

// textFlag also serves durations and sizes, which settings parses.
func textFlag(name, value, usage string) *cli.StringFlag {
	return &cli.StringFlag{
		Name: name, Value: value, Usage: usage, Sources: cli.EnvVars(variableName(name)),
		DefaultText: value, HideDefault: value == "", Config: cli.StringConfig{TrimSpace: true},
	}
}

func intFlag(name string, value int, usage string) *cli.IntFlag {
	return &cli.IntFlag{Name: name, Value: value, Usage: usage, Sources: variable(name), Config: cli.IntegerConfig{Base: 10}}
}

func boolFlag(name string, value bool, usage string) *cli.BoolFlag {
	flag := &cli.BoolFlag{Name: name, Value: value, Usage: usage, Sources: variable(name)}
	if value {
		flag.DefaultText = "true" // the help shows no default for a switch otherwise
	}
	return flag
}

// settings reads flags within their ranges, and keeps the first error, so that its caller checks only once.
type settings struct {
	cmd *cli.Command
	err error
}

func (s *settings) refuse(name, format string, args ...any) {
	s.err = cmp.Or(s.err, fmt.Errorf("--%s must be %s", name, fmt.Sprintf(format, args...)))
}

// failOn records err, if there is one, as an error of the named flags.
func (s *settings) failOn(flags string, err error) {
	if err != nil {
		s.err = cmp.Or(s.err, fmt.Errorf("%s: %w", flags, err))
	}
}

// address also takes a bare port.
func (s *settings) address(name string) string {
	addr := s.cmd.String(name)
	if addr == "" {
		s.refuse(name, "an address, such as :8080")
	} else if strings.Trim(addr, "0123456789") == "" {
		return ":" + addr
	}
	return addr
}

func (s *settings) duration(name string, least time.Duration) time.Duration {
	d, err := str2duration.ParseDuration(s.cmd.String(name))
	if err != nil || d < least {
		s.refuse(name, "a duration of at least %s, written like 90s, 1h30m or 7d", least)
	}
	return d
}

func (s *settings) size(name string) int64 {
	bytes, err := humanize.ParseBytes(s.cmd.String(name))
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		s.refuse(name, "a size above zero, written like 256MiB or 2GB")
		return 0
	}
	return int64(bytes)
}

func (s *settings) count(name string, least, most int) int {
	n := s.cmd.Int(name)
	if n < least || n > most {
		s.refuse(name, "between %d and %d", least, most)
	}
	return n
}
