package console

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

const maxRecent = 12

// A series is one colour of a chart.
type series struct{ Key, Label string }

// allSeries has the logins, and then the endings. An ending's key is its reason, and the last takes all other reasons.
var allSeries = [...]series{
	{"login", "Logins"}, {"logout", "Signed out"}, {"idle", "Timed out, unused"}, {"absolute", "Lifetime over"},
	{"admin", "Ended by staff or an application"}, {"locked", "Locked"}, {"limit", "Too many sessions"},
	{"upstream", "Ended by the provider"}, {"token_reuse", "Token reused"}, {"other", "Lost, or ended as a precaution"},
}

// counts has one number for each of allSeries.
type counts [len(allSeries)]int64

func seriesOfEnding(reason string) int {
	if i := slices.IndexFunc(allSeries[:], func(s series) bool { return s.Key == reason }); i > 0 {
		return i
	}
	return len(allSeries) - 1
}

// ending is one row of the recent endings.
type ending struct {
	Time, loggedAt session.Time
	UserID, Device string
	SessionID      string
	Key            string // of its series
	Sentence       describe.Sentence
}

// activity is the last day of one realm.
type activity struct {
	hasEvents bool
	counts    map[period]map[session.Time]*counts // by the start of each bar
	recent    []ending                            // newest first
}

func newActivity() *activity {
	a := &activity{counts: map[period]map[session.Time]*counts{}}
	for _, p := range periods {
		a.counts[p] = map[session.Time]*counts{}
	}
	return a
}

func (a *activity) add(e *session.Event) {
	a.hasEvents = true
	switch {
	case describe.IsLogin(e):
		a.count(e.Time, 0)
	case describe.IsLogout(e):
		a.count(describe.Time(e), seriesOfEnding(e.Reason))
		a.remember(e)
	case e.Type == session.Erased:
		for i := range a.recent {
			if a.recent[i].UserID == e.UserID {
				a.recent[i].Device = ""
			}
		}
	}
}

func (a *activity) count(at session.Time, series int) {
	for p, bars := range a.counts {
		start := floor(at, p.step)
		if bars[start] == nil {
			bars[start] = new(counts)
		}
		bars[start][series]++
		if len(bars) > 4*p.bars {
			oldest := slices.Max(slices.Collect(maps.Keys(bars))).Add(-2 * p.length())
			maps.DeleteFunc(bars, func(old session.Time, _ *counts) bool { return old < oldest })
		}
	}
}

func (a *activity) remember(e *session.Event) {
	place := slices.IndexFunc(append(a.recent, ending{}), func(other ending) bool { return other.Time <= describe.Time(e) })
	if place >= maxRecent {
		return
	}
	row := ending{Time: describe.Time(e), loggedAt: e.Time, UserID: e.UserID, SessionID: string(e.SessionID), Key: allSeries[seriesOfEnding(e.Reason)].Key, Sentence: describe.Event(e)}
	if e.Session != nil && e.Session.Client.UserAgent != "" {
		row.Device = strings.Clone(describe.Device(e.Session.Client.UserAgent)) // it must not keep the record's attributes in memory
	}
	a.recent = slices.Insert(a.recent, place, row)
	a.recent = slices.Delete(a.recent, min(len(a.recent), maxRecent), len(a.recent))
}

func (a *activity) bars(p period, start session.Time) []counts {
	bars := make([]counts, p.bars)
	for i := range bars {
		if counted := a.counts[p][start.Add(time.Duration(i)*p.step)]; counted != nil {
			bars[i] = *counted
		}
	}
	return bars
}

func floor(t session.Time, step time.Duration) session.Time {
	return t - t%session.Time(step.Milliseconds())
}
