package doctor

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/recovery"
)

// reportedFor is how long a repair is reported.
const reportedFor = 7 * 24 * time.Hour

// recovery tells where Redis has lately lost endings.
func (e *examination) recovery(ctx context.Context, s *store.Store) Check {
	states := s.Recovery.States(ctx)
	repaired := recently(states, func(s recovery.State) session.Time { return s.RepairedAt })
	if abandoned := recently(states, func(s recovery.State) session.Time { return s.AbandonedAt }); abandoned != "" {
		summary := "Redis lost endings that no process remembered, so older sessions were ended in " + abandoned + "."
		if repaired != "" {
			summary += " Others were applied again in " + repaired + "."
		}
		return Check{Status: Advice, Summary: summary, Action: "Repeat the locks that were made shortly before. Set appendonly yes, so that a restart loses less."}
	}
	if repaired != "" {
		return Check{
			Status:  Advice,
			Summary: "Redis lost acknowledged endings, and they were applied again in " + repaired + ".",
			Action:  "Logins and patches of the same moments are lost. Find out why Redis failed over or restarted.",
		}
	}
	return Check{Status: OK, Summary: "No ending has had to be applied again in the last week."}
}

// recently names the partitions in which something happened within reportedFor. It is empty if there is none.
func recently(states []recovery.State, when func(recovery.State) session.Time) string {
	var partitions []string
	latest := reportedFor
	for _, state := range states {
		if ago := state.Now.Sub(when(state)); when(state) > 0 && ago < reportedFor {
			partitions, latest = append(partitions, strconv.Itoa(state.Partition)), min(latest, ago)
		}
	}
	if len(partitions) == 0 {
		return ""
	}
	which := strings.Join(partitions, ", ")
	if len(partitions) == len(states) && len(states) > 32 {
		which = "0 to " + partitions[len(partitions)-1]
	}
	return fmt.Sprintf("%s (%s), last %s ago", english.Plural(len(partitions), "partition", "partitions"), which, latest.Round(time.Second))
}
