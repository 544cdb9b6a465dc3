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
		textFlag("log-budget", "256MiB", "`SIZE` near which the whole log is kept; it also stays below a quarter of each Redis node's maxmemory"),
	}
}

// logLimits reads logFlags into a store's configuration.
func (s *settings) logLimits(config *store.Config) {
	config.LogRetention, config.LogBudget = s.duration("log-retention", time.Second), s.size("log-budget")
}
