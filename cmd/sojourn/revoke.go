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

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

// revokeActor stands in events where an API key's name would.
const revokeActor = "sojourn revoke"

func revokeCommand() *cli.Command {
	user := textFlag("user", "", "end every session of the user with this `ID`")
	user.Config.TrimSpace = false // ids are compared exactly
	return &cli.Command{
		Name:  "revoke",
		Usage: "End the sessions of one user, or of everyone",
		Flags: slices.Concat([]cli.Flag{
			user,
			textFlag("realm", "", "`NAME` of the realm; without it, default for --user and all realms for --everyone"),
			boolFlag("everyone", false, "end every session created before now, anonymous ones too; safe to run again"),
			boolFlag("yes", false, "confirm --everyone"),
		}, existingStoreFlags()),
		Action: runRevoke,
	}
}

func checkWhom(cmd *cli.Command) error {
	if err := session.ValidateRealm(cmd.String("realm")); cmd.IsSet("realm") && err != nil {
		return fmt.Errorf("--realm: %w", err)
	}
	switch {
	case cmd.IsSet("user") == cmd.Bool("everyone"):
		return errors.New("say whose sessions to end, with either --user ID or --everyone --yes")
	case cmd.IsSet("user"):
		if err := session.ValidateUserID(cmd.String("user")); err != nil {
			return fmt.Errorf("--user: %w", err)
		}
	case !cmd.Bool("yes"):
		return errors.New("--everyone logs every user out; add --yes to go ahead")
	}
	return nil
}

func runRevoke(ctx context.Context, cmd *cli.Command) error {
	s := &settings{cmd: cmd}
	config, scan := s.existingStore(), s.scan()
	s.err = cmp.Or(checkWhom(cmd), s.err)
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the process is ending
	sessions, err := store.OpenExisting(ctx, conn, config)
	if err != nil {
		return err
	}

	var revoked int
	caller := session.Caller{Name: revokeActor, Realm: cmd.String("realm")}
	if cmd.Bool("everyone") {
		var all int64
		caller.Realm = cmp.Or(caller.Realm, session.AllRealms)
		all, err = sessions.Upkeep.RevokeEveryone(ctx, caller, scan)
		revoked = int(all)
	} else {
		caller.Realm = cmp.Or(caller.Realm, session.DefaultRealm)
		revoked, err = sessions.RevokeUser(ctx, caller, cmd.String("user"), "")
	}
	count := english.Plural(revoked, "session", "")
	if err != nil {
		return fmt.Errorf("not finished, with %s confirmed revoked; run it again: %w", count, cmp.Or(context.Cause(ctx), err))
	}
	fmt.Printf("Revoked %s.\n", count)
	if revoked == 0 && caller.Realm != session.AllRealms {
		fmt.Fprintf(os.Stderr, "It looked in the realm %s alone; --realm names another.\n", caller.Realm)
	}
	return nil
}
