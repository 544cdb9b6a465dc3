package console

import (
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// period is a span of time that the charts can show.
type period struct {
	Key, Label, Each string
	step             time.Duration
	bars             int
}

var periods = []period{
	{"2m", "2 min", "2 seconds", 2 * time.Second, 60},
	{"15m", "15 min", "15 seconds", 15 * time.Second, 60},
	{"1h", "Hour", "minute", time.Minute, 60},
	{"24h", "24 hours", "half hour", 30 * time.Minute, 48},
}

func (p period) length() time.Duration { return p.step * time.Duration(p.bars) }

type overviewPage struct {
	summary
	Now, Start session.Time
	Troubles   []trouble
	Period     period
	Periods    []period
	Charts     []chart
}

// overview reads the partitions' states itself, so that it never shows figures while the store is down.
func (c *Console) overview(r *request) (page, error) {
	subs := subscriptionsOf(r.realm, c.store.Catalog.CachedSubscriptions())
	states := c.store.Log.ReadProgress(r.Context(), subs...)
	answered := slices.IndexFunc(states, func(state format.State) bool { return state.Err == nil })
	if answered < 0 {
		return page{}, states[0].Err
	}
	data := overviewPage{Now: states[answered].Now, Periods: periods, Troubles: c.findTroubles(r.Context(), states, subs)}
	oldest := data.Now // of the events in the log
	for i := range states {
		if states[i].Events() > 0 {
			oldest = min(oldest, states[i].Now.Add(-states[i].Reach()))
		}
	}
	data.Period = choosePeriod(r.FormValue("period"), data.Now.Sub(oldest))
	data.Start = floor(data.Now, data.Period.step).Add(data.Period.step - data.Period.length())
	data.summary = c.monitor.summarise(r.realm, data.Period, data.Start)
	data.IsBehind = data.IsBehind && format.FirstError(states) == nil // a silent partition is a trouble of its own
	data.Recent = slices.DeleteFunc(data.Recent, func(old ending) bool { return old.loggedAt < oldest })
	if data.Now.Sub(data.LostAt) > time.Hour {
		data.LostAt = 0
	}

	times := []session.Time{data.Start, data.Start.Add(data.Period.length() / 2), data.Now}
	data.Charts = []chart{newChart("Logins", data.bars, 0, 1, times), newChart("Endings, by reason", data.bars, 1, len(allSeries), times)}
	return page{Template: "overview", Title: "Overview", Data: data}, nil
}

// choosePeriod takes the shortest period that holds the whole log, unless one was asked for.
func choosePeriod(asked string, reach time.Duration) period {
	for _, p := range periods {
		if p.Key == asked || asked == "" && p.length() >= reach {
			return p
		}
	}
	return periods[len(periods)-1]
}
