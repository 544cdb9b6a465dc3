package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

// This file has what the commands that name users share.

// userFlag needs a command with DisableSliceFlagSeparator, because ids are compared exactly, and may hold commas and quotes.
func userFlag(usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: "user", Usage: usage, Sources: cli.EnvVars(variableName("user"))}
}

func remarkFlags() []cli.Flag {
	return []cli.Flag{textFlag("operator", "", "`NAME` of the person who asks, for the events"), textFlag("note", "", "`TEXT` that says why, for the events")}
}

// remark reads remarkFlags.
func (s *settings) remark() session.Remark {
	remark, err := session.NewRemark(s.cmd.String("operator"), s.cmd.String("note"))
	if err != nil {
		s.err = cmp.Or(s.err, fmt.Errorf("--%w", err))
	}
	return remark
}

// users reads userFlag.
func (s *settings) users() []string {
	users := s.cmd.StringSlice("user")
	for i, user := range users {
		s.failOn(userFlagName(users, i), session.ValidateUserID(user))
	}
	return users
}

// userFlagName names one --user without its value, which may be a token given by mistake.
func userFlagName(users []string, i int) string {
	if len(users) == 1 {
		return "--user"
	}
	return "the " + humanize.Ordinal(i+1) + " --user"
}

// withStore opens the store of existingStoreFlags, unless a flag that was read so far is wrong.
func (s *settings) withStore(ctx context.Context, use func(*store.Store) error) error {
	config := s.existingStore()
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the process is ending
	sessions, err := store.OpenExisting(ctx, conn, config)
	if err != nil {
		return err
	}
	return use(sessions)
}

// checkKnown refuses a realm or a user that the store does not know because it was mistyped.
// A plain id that has no session is no mistake.
func checkKnown(ctx context.Context, sessions *store.Store, realm string, users []string, scan upkeep.Scan) error {
	realmIsKnown := realm == session.AllRealms
	var mistyped error
	for i, user := range users {
		cause := whyMistyped(user)
		if cause == "" && realmIsKnown {
			continue
		}
		switch known, err := sessions.KnowsUser(ctx, realm, user); {
		case known:
			realmIsKnown = true
		case err != nil && cause != "":
			return fmt.Errorf("run it again: %w", err)
		case cause != "":
			mistyped = cmp.Or(mistyped, fmt.Errorf("%s matches nobody in the realm %s, and %s; correct it", userFlagName(users, i), realm, cause))
		}
	}
	if mistyped != nil || realmIsKnown {
		return mistyped
	}
	switch found, others, err := sessions.FindRealm(ctx, realm, scan); {
	case err != nil:
		return fmt.Errorf("run it again: %w", err)
	case found, len(others) == 0 && realm == session.DefaultRealm:
		return nil
	default:
		return fmt.Errorf("the store has no session or event of the realm %s; give --realm one that it has (%s)", realm, cmp.Or(strings.Join(others, ", "), session.DefaultRealm))
	}
}

// supportCommand is a command of one realm that can print JSON.
func supportCommand(name, usage string, action cli.ActionFunc, flags ...cli.Flag) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, Action: action, DisableSliceFlagSeparator: true,
		Flags: slices.Concat(flags, []cli.Flag{
			textFlag("realm", session.DefaultRealm, "`NAME` of the realm"), boolFlag("json", false, "print JSON, as the API has it"),
		}, existingStoreFlags()),
	}
}

var errNoUser = errors.New("say which user, with --user ID")

// inRealm runs a supportCommand once its realm and its users are known not to be mistyped.
func (s *settings) inRealm(ctx context.Context, users []string, use func(sessions *store.Store, realm string) error) error {
	realm, scan := s.cmd.String("realm"), s.scan()
	s.failOn("--realm", session.ValidateRealm(realm))
	return s.withStore(ctx, func(sessions *store.Store) error {
		if err := checkKnown(ctx, sessions, realm, users, scan); err != nil {
			return err
		}
		return use(sessions, realm)
	})
}
