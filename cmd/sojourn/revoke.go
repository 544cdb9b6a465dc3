package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

func revokeCommand() *cli.Command {
	return &cli.Command{
		Name:  "revoke",
		Usage: "End the sessions of some users, or of everyone",
		// Ids are compared exactly, and may hold commas and quotes.
		DisableSliceFlagSeparator: true,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringSliceFlag{Name: "user", Usage: "end every session of the user with this `ID`; repeat it for several", Sources: cli.EnvVars(variableName("user"))},
			textFlag("realm", "", "`NAME` of the realm; without it, default for --user and all realms for --everyone"),
			boolFlag("everyone", false, "end every session created before now, anonymous ones too; safe to run again"),
			boolFlag("yes", false, "confirm --everyone"),
		}, existingStoreFlags()),
		Action: runRevoke,
	}
}

func checkRevokeFlags(cmd *cli.Command) error {
	if err := session.ValidateRealm(cmd.String("realm")); cmd.IsSet("realm") && err != nil {
		return fmt.Errorf("--realm: %w", err)
	}
	switch {
	case cmd.IsSet("user") == cmd.Bool("everyone"):
		return errors.New("say whose sessions to end, with either --user ID or --everyone --yes")
	case cmd.IsSet("user"):
		users := cmd.StringSlice("user")
		for i, user := range users {
			if err := session.ValidateUserID(user); err != nil {
				return fmt.Errorf("%s: %w", userFlagName(users, i), err)
			}
		}
	case !cmd.Bool("yes"):
		return errors.New("--everyone logs every user out; add --yes to go ahead")
	}
	return nil
}

// userFlagName names one --user without its value, which may be a token given by mistake.
func userFlagName(users []string, i int) string {
	if len(users) == 1 {
		return "--user"
	}
	return "the " + humanize.Ordinal(i+1) + " --user"
}

// checkKnown refuses a realm or a user that would end nothing because it was mistyped.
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
			return fmt.Errorf("nothing was revoked; run it again: %w", err)
		case cause != "":
			mistyped = cmp.Or(mistyped, fmt.Errorf("nothing was revoked: %s matches nobody in the realm %s, and %s; correct it", userFlagName(users, i), realm, cause))
		}
	}
	if mistyped != nil || realmIsKnown {
		return mistyped
	}
	switch found, others, err := sessions.FindRealm(ctx, realm, scan); {
	case err != nil:
		return fmt.Errorf("nothing was revoked; run it again: %w", err)
	case found, len(others) == 0 && realm == session.DefaultRealm:
		return nil
	default:
		return fmt.Errorf("nothing was revoked: the store has no session or event of the realm %s; give --realm one that it has (%s)", realm, cmp.Or(strings.Join(others, ", "), session.DefaultRealm))
	}
}

// revokeUsers continues after a failure, so that users on healthy shards are revoked even while one shard is down.
func revokeUsers(ctx context.Context, sessions *store.Store, caller session.Caller, users []string) (revoked int, failure error) {
	for i, user := range users {
		if configfile.Quoted(user) {
			fmt.Fprintf(os.Stderr, "sojourn: %s is taken exactly, with the quotes around it\n", userFlagName(users, i))
		}
		count, err := sessions.RevokeUser(ctx, caller, user, "")
		if count == 0 && err == nil && slices.Index(users, user) == i {
			fmt.Fprintf(os.Stderr, "No session has the id of %s in the realm %s. Use the id that the application stores, not a login name; --realm names another realm.\n", userFlagName(users, i), caller.Realm)
		}
		revoked += count
		failure = cmp.Or(failure, err)
	}
	return revoked, failure
}

func runRevoke(ctx context.Context, cmd *cli.Command) error {
	s := &settings{cmd: cmd}
	config, scan := s.existingStore(), s.scan()
	s.err = cmp.Or(checkRevokeFlags(cmd), s.err)
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the process is ending
	sessions, err := store.OpenExisting(ctx, conn, config)
	if err != nil {
		return err
	}

	users, realm := cmd.StringSlice("user"), session.DefaultRealm
	if cmd.Bool("everyone") {
		realm = session.AllRealms
	}
	caller := session.Caller{Name: session.RevokeActor, Realm: cmp.Or(cmd.String("realm"), realm)}
	if err := checkKnown(ctx, sessions, caller.Realm, users, s.scan()); err != nil {
		return err
	}

	var revoked int
	if cmd.Bool("everyone") {
		var all int64
		all, err = sessions.Upkeep.RevokeEveryone(ctx, caller, scan)
		revoked = int(all)
	} else {
		revoked, err = revokeUsers(ctx, sessions, caller, users)
	}
	count := english.Plural(revoked, "session", "")
	if err != nil {
		return fmt.Errorf("not finished, with %s confirmed revoked; run it again: %w", count, cmp.Or(context.Cause(ctx), err))
	}
	fmt.Printf("Revoked %s.\n", count)
	return nil
}
