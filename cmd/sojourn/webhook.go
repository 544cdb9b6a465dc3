package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/services/janitor/webhook"
)

func webhookCommand() *cli.Command {
	flags := func(more ...cli.Flag) []cli.Flag {
		name := textFlag("name", "", "`NAME` of the webhook, as in the janitor's --webhooks-file")
		return slices.Concat([]cli.Flag{name}, more, redisFlags(), []cli.Flag{keyPrefixFlag()})
	}
	return &cli.Command{
		Name:  "webhook",
		Usage: "Get a webhook going again",
		Commands: []*cli.Command{{
			Name:   "skip",
			Usage:  "Give up one event that the receiver refuses, whether it waits or is set aside",
			Flags:  flags(textFlag("event", "", "`ID` of the event, which the janitor's log names")),
			Action: onWebhook(skipEvent),
		}, {
			Name:   "resume",
			Usage:  "Post again to a receiver that answered 410 or asked for a pause, and retry the events that are set aside",
			Flags:  flags(),
			Action: onWebhook(resumeWebhook),
		}},
	}
}

// onWebhook opens the store, and runs an action on the subscription of the webhook that --name names.
func onWebhook(action func(context.Context, *cli.Command, *store.Store, *format.Subscription) error) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		name := strings.TrimPrefix(cmd.String("name"), session.WebhookPrefix) // as the API and the metrics show it
		if name == "" {
			return errors.New("say which webhook, with --name")
		}
		s := &settings{cmd: cmd}
		s.failOn("--name", session.ValidateName(name))
		conn, err := s.connect(ctx)
		if err != nil {
			return err
		}
		defer conn.Close() //nolint:errcheck // the process is ending
		sessions, err := store.OpenExisting(ctx, conn, store.Config{KeyPrefix: cmd.String("key-prefix")})
		if err != nil {
			return err
		}
		sub, err := sessions.Catalog.Subscription(ctx, session.WebhookPrefix+name)
		if errors.Is(err, session.ErrNotFound) {
			return fmt.Errorf("no janitor of this store has a webhook named %s", name)
		} else if err != nil {
			return err
		}
		return action(ctx, cmd, sessions, sub)
	}
}

func skipEvent(ctx context.Context, cmd *cli.Command, sessions *store.Store, sub *format.Subscription) error {
	if cmd.String("event") == "" {
		return errors.New("say which event to skip, with --event")
	}
	event, err := webhook.Skip(ctx, sessions, sub, cmd.String("event"))
	if err != nil {
		return fmt.Errorf("--event: %w", err)
	}
	fmt.Printf("Event %s (%s) will be skipped at its next try.\n", event.ID, event.Type)
	return nil
}

func resumeWebhook(ctx context.Context, _ *cli.Command, sessions *store.Store, sub *format.Subscription) error {
	switch wasHeld, err := webhook.Resume(ctx, sessions.Catalog, sub); {
	case err != nil:
		return err
	case wasHeld:
		fmt.Println("Resumed.")
	default:
		fmt.Println("The webhook is neither disabled nor paused.")
	}
	return nil
}
