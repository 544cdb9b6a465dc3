package console

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

const (
	countStep  = 10 * time.Second
	countReach = 25 * time.Hour
	maxRecent  = 12
)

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
	Time           session.Time
	UserID, Device string
	SessionID      string
	Key            string // of its series
	Sentence       describe.Sentence
}

// activity is the last day of one realm.
type activity struct {
	hasEvents bool
	counts    map[session.Time]*counts // by the start of each countStep
	recent    []ending                 // newest first
}

func newActivity() *activity { return &activity{counts: map[session.Time]*counts{}} }

func (a *activity) add(e *session.Event) {
	a.hasEvents = true
	switch {
	case describe.IsLogin(e):
		a.count(e.Time, 0)
	case describe.IsLogout(e):
		a.count(e.Time, seriesOfEnding(e.Reason))
		a.remember(e)
	case e.Type == session.Erased:
		a.recent = slices.DeleteFunc(a.recent, func(old ending) bool { return old.UserID == e.UserID })
	}
}

func (a *activity) count(at session.Time, series int) {
	start := floor(at, countStep)
	if a.counts[start] == nil {
		if len(a.counts) > 2*int(countReach/countStep) {
			oldest := slices.Max(slices.Collect(maps.Keys(a.counts))).Add(-countReach)
			maps.DeleteFunc(a.counts, func(old session.Time, _ *counts) bool { return old < oldest })
		}
		a.counts[start] = new(counts)
	}
	a.counts[start][series]++
}

func (a *activity) remember(e *session.Event) {
	place := slices.IndexFunc(append(a.recent, ending{}), func(other ending) bool { return other.Time <= e.Time })
	if place >= maxRecent {
		return
	}
	row := ending{Time: e.Time, UserID: e.UserID, SessionID: string(e.SessionID), Key: allSeries[seriesOfEnding(e.Reason)].Key, Sentence: describe.Event(e)}
	if e.Session != nil && e.Session.Client.UserAgent != "" {
		row.Device = strings.Clone(describe.Device(e.Session.Client.UserAgent)) // it must not keep the record's attributes in memory
	}
	a.recent = slices.Insert(a.recent, place, row)
	a.recent = slices.Delete(a.recent, min(len(a.recent), maxRecent), len(a.recent))
}

// bars sums the counts over equal steps.
func (a *activity) bars(start session.Time, step time.Duration, count int) []counts {
	bars := make([]counts, count)
	for at, counted := range a.counts {
		if i := int(at.Sub(start) / step); at >= start && i < count {
			for series, n := range counted {
				bars[i][series] += n
			}
		}
	}
	return bars
}

func floor(t session.Time, step time.Duration) session.Time {
	return t - t%session.Time(step.Milliseconds())
}
