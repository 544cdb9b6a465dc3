package main

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/smoke"
	"github.com/sojourn-sessions/sojourn/internal/auth"
)

func smokeCommand() *cli.Command {
	return &cli.Command{
		Name:        "smoke",
		Usage:       "Create, validate and log out one session through a running API",
		Description: "The key needs the scopes write and validate. Subscribers in its realm see the session's two events, with the attribute smoke.",
		Flags:       apiClientFlags(),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			client, err := apiClient(cmd, "both the scopes write and validate", auth.Write, auth.Validate)
			if err != nil {
				return err
			}
			return smoke.Run(ctx, client, func(step string) { fmt.Println("ok ", step) })
		},
	}
}
