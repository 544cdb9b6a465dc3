package main

import (
	"time"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/internal/store"
)

// logFlags bound the event log.
func logFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("log-retention", "24h", "`DURATION` after which events are dropped, read or not"),
		textFlag("log-budget", "256MiB", "`SIZE` near which the log is kept, though no event younger than a minute is dropped"),
		textFlag("log-burst", "32MiB", "`SIZE` by which one partition's log may exceed its part of the budget before large writes get 429"),
	}
}

// logLimits reads logFlags into a store's configuration.
func (s *settings) logLimits(config *store.Config) {
	config.LogRetention, config.LogBudget = s.duration("log-retention", time.Second), s.size("log-budget")
	config.LogBurst = s.size("log-burst")
}
