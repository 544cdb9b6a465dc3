package main

import (
	"slices"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/services/janitor"
	"github.com/sojourn-sessions/sojourn/services/janitor/webhook"
)

func janitorCommand() *cli.Command {
	return &cli.Command{
		Name:   "janitor",
		Usage:  "End expired sessions, clean the indexes and the log, and post webhooks",
		Flags:  slices.Concat(janitorFlags(), serviceFlags()),
		Action: serve,
	}
}

func janitorFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("webhooks-file", "", "YAML `FILE` of webhooks, each with name, url, secretFile, realm and types"),
		textFlag("sweep-interval", "1s", "`DURATION` between sweeps for expired sessions"),
		textFlag("scan-interval", "10m", "`DURATION` between scans of every key"),
		intFlag("scan-rate", 5000, "`NUMBER` of keys that a scan looks at in a second"),
		boolFlag("notifications", true, "listen for Redis's expiry notifications, besides sweeping"),
	}
}

// janitor reads janitorFlags.
func (s *settings) janitor() *janitor.Config {
	config := &janitor.Config{
		SweepInterval: s.duration("sweep-interval", 10*time.Millisecond),
		ScanInterval:  s.duration("scan-interval", 100*time.Millisecond),
		ScanRate:      s.count("scan-rate", 100, 10_000_000),
		Notifications: s.cmd.Bool("notifications"),
	}
	if path := s.cmd.String("webhooks-file"); path != "" && s.err == nil {
		config.Webhooks, s.err = webhook.ReadFile(path)
	}
	return config
}
