package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

func revokeCommand() *cli.Command {
	return &cli.Command{
		Name:                      "revoke",
		Usage:                     "End the sessions of some users, or of everyone",
		DisableSliceFlagSeparator: true,
		Flags: slices.Concat([]cli.Flag{
			userFlag("end every session of the user with this `ID`; repeat it for several"),
			textFlag("realm", "", "`NAME` of the realm; without it, default for --user and all realms for --everyone"),
			boolFlag("everyone", false, "end every session created before now, anonymous ones too; safe to run again"),
			boolFlag("yes", false, "confirm --everyone"),
		}, remarkFlags(), existingStoreFlags()),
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
	case cmd.String("note")+cmd.String("operator") != "":
		return errors.New("--note and --operator go with --user; the events of --everyone cannot carry them")
	case !cmd.Bool("yes"):
		return errors.New("--everyone logs every user out; add --yes to go ahead")
	}
	return nil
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
	s := &settings{cmd: cmd, err: checkRevokeFlags(cmd)}
	users, scan, realm := s.users(), s.scan(), session.DefaultRealm
	if cmd.Bool("everyone") {
		realm = session.AllRealms
	}
	caller := session.Caller{Name: session.RevokeActor, Realm: cmp.Or(cmd.String("realm"), realm), Remark: s.remark()}
	return s.withStore(ctx, func(sessions *store.Store) (err error) {
		if err := checkKnown(ctx, sessions, caller.Realm, users, s.scan()); err != nil {
			return fmt.Errorf("nothing was revoked: %w", err)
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
	})
}
