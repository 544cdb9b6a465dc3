package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/support"
	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

// outcome is what a command has done to one user.
type outcome struct {
	UserID  string     `json:"userId"`
	Revoked int        `json:"revoked"`
	Lock    *wire.Lock `json:"lock,omitempty"` // the one that is in force afterwards

	sentence string
}

// userAction changes one user, of whom it may fill in the outcome.
type userAction func(ctx context.Context, sessions *store.Store, caller session.Caller, done *outcome) error

func actCommand(name, usage string, prepare func(*settings) userAction, flags ...cli.Flag) *cli.Command {
	flags = slices.Concat([]cli.Flag{userFlag("`ID` of the user; repeat it for several")}, flags, remarkFlags())
	return supportCommand(name, usage, func(ctx context.Context, cmd *cli.Command) error {
		s := &settings{cmd: cmd}
		users, remark, action := s.users(), s.remark(), prepare(s)
		if len(users) == 0 {
			return errNoUser
		}
		return s.inRealm(ctx, users, func(sessions *store.Store, realm string) error {
			err := actOnEach(ctx, cmd, sessions, session.Caller{Name: "sojourn " + name, Realm: realm, Remark: remark}, users, action)
			if name == "erase" {
				err = errors.Join(err, finishErasures(ctx, sessions))
			}
			return err
		})
	}, flags...)
}

// actOnEach continues after a failure, so that it reaches the users on healthy shards while one shard is down.
func actOnEach(ctx context.Context, cmd *cli.Command, sessions *store.Store, caller session.Caller, users []string, action userAction) (failure error) {
	outcomes := []outcome{}
	for i, user := range users {
		if slices.Index(users, user) < i {
			continue
		}
		if cmd.Name != "unlock" {
			if known, err := sessions.HasHadSession(ctx, caller.Realm, user, nil); !known && err == nil {
				fmt.Fprintf(os.Stderr, "No session in the realm %s or in its log has the id of %s. Use the id that the application stores, not a login name.\n", caller.Realm, userFlagName(users, i))
			}
		}
		done := outcome{UserID: user}
		if err := action(ctx, sessions, caller, &done); err != nil {
			failure = errors.Join(failure, fmt.Errorf("not finished with %s; run it again: %w", userFlagName(users, i), cmp.Or(context.Cause(ctx), err)))
		} else if outcomes = append(outcomes, done); !cmd.Bool("json") {
			fmt.Printf("%s: %s\n", describe.ID(user), done.sentence)
		}
	}
	if cmd.Bool("json") {
		return errors.Join(failure, printJSON(map[string]any{"users": outcomes}))
	}
	return failure
}

// readLock notes a user's lock, if there is one.
func (done *outcome) readLock(ctx context.Context, sessions *store.Store, realm string) (*session.Lock, error) {
	lock, err := sessions.GetLock(ctx, realm, done.UserID)
	done.Lock = (*wire.Lock)(lock)
	return lock, session.KeepUnavailable(err)
}

func (done *outcome) ended() string {
	return "Ended " + english.Plural(done.Revoked, "session", "") + "."
}

func lockCommand() *cli.Command {
	return actCommand("lock", "End a user's sessions, and refuse new ones", func(s *settings) userAction {
		var duration time.Duration
		if s.cmd.IsSet("duration") {
			if duration = s.duration("duration", time.Second); duration > session.MaxTimeoutSeconds*time.Second {
				s.refuse("duration", "400 days at most, or left out")
			}
		}
		reason := s.cmd.String("reason")
		if !utf8.ValidString(reason) || utf8.RuneCountInString(reason) > session.MaxNoteLength {
			s.refuse("reason", "UTF-8 of at most %d characters", session.MaxNoteLength)
		}
		return func(ctx context.Context, sessions *store.Store, caller session.Caller, done *outcome) (err error) {
			before, _ := sessions.GetLock(ctx, caller.Realm, done.UserID) // a failure repeats below
			if done.Revoked, err = sessions.Lock(ctx, caller, done.UserID, cmp.Or(reason, caller.Note), duration); err != nil {
				return err
			}
			lock, err := done.readLock(ctx, sessions, caller.Realm)
			switch {
			case lock == nil:
				done.sentence = "the lock is already over. " + done.ended()
			case before != nil && *before == *lock && duration != 0:
				done.sentence = "already locked for longer, so nothing was changed or recorded."
			case lock.ExpiresAt == 0:
				done.sentence = "locked, with no end. " + done.ended()
			default:
				done.sentence = "locked until " + support.Until(lock) + ". " + done.ended()
			}
			return err
		}
	}, textFlag("duration", "", "`DURATION` of the lock, which otherwise lasts until it is removed"), textFlag("reason", "", "`TEXT` that the lock keeps, in place of the note"))
}

func unlockCommand() *cli.Command {
	return actCommand("unlock", "Let a locked user log in again", func(*settings) userAction {
		return func(ctx context.Context, sessions *store.Store, caller session.Caller, done *outcome) error {
			done.sentence = "unlocked."
			if _, err := sessions.GetLock(ctx, caller.Realm, done.UserID); errors.Is(err, session.ErrNotFound) {
				done.sentence = "was not locked."
			}
			return sessions.Unlock(ctx, caller, done.UserID, nil)
		}
	})
}

func eraseCommand() *cli.Command {
	return actCommand("erase", "End a user's sessions, and take their personal data out of Redis", func(s *settings) userAction {
		if !s.cmd.Bool("yes") {
			s.err = cmp.Or(s.err, errors.New("an erasure cannot be undone; add --yes to go ahead"))
		}
		return func(ctx context.Context, sessions *store.Store, caller session.Caller, done *outcome) (err error) {
			if done.Revoked, err = sessions.Erase(ctx, caller, done.UserID); err != nil {
				return err
			}
			lock, err := done.readLock(ctx, sessions, caller.Realm)
			if done.sentence = "erased. " + done.ended(); lock != nil {
				done.sentence += " The lock stays, without its reason."
			}
			return err
		}
	}, boolFlag("yes", false, "confirm the erasure"))
}

// finishErasures has a time limit, because others may keep erasing.
func finishErasures(ctx context.Context, sessions *store.Store) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if err := sessions.FinishErasures(ctx); err != nil {
		return fmt.Errorf("Redis may still hold erased data, which any running service goes on removing: %w", err) //nolint:staticcheck // Redis is a name
	}
	return nil
}
