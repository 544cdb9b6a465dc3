package spring

import (
	"fmt"
	"slices"
)

// Outcome is what became of a hash.
type Outcome string

// The outcomes that need nothing more, then those that leave a live entity behind.
const (
	Imported Outcome = "imported"
	Repeated Outcome = "already_imported"
	Ended    Outcome = "ended"
	Locked   Outcome = "user_locked"
	Half     Outcome = "half"
	Foreign  Outcome = "unrecognised"

	UnusableID Outcome = "unusable_id"
	OverLimit  Outcome = "session_limit"
	Refused    Outcome = "refused"
)

// maxExamples bounds the entities that a report names for each outcome.
const maxExamples = 10

// result has a reason only if a live entity was left behind.
type result struct {
	outcome Outcome
	reason  string
}

// Tally counts the hashes of one outcome.
type Tally struct {
	Outcome     Outcome `json:"outcome"`
	Description string  `json:"description"`
	Count       int     `json:"count"`
	// Examples name some entities that were left behind, by their user and never by their id.
	Examples []string `json:"examples,omitempty"`
}

// ImportReport is the outcome of an import.
type ImportReport struct {
	Keyspace string  `json:"keyspace"`
	DryRun   bool    `json:"dryRun"`
	Tallies  []Tally `json:"outcomes"`
	// Anonymous counts the imported sessions that have no user.
	Anonymous int `json:"anonymous"`
	// MostPerUser is the largest number of live entities of one user, to compare with the policy's limit.
	MostPerUser int `json:"mostPerUser"`
	// Problems says why the import is no success, each with its remedy.
	Problems []string `json:"problems"`
}

func newImportReport(o ImportOptions) ImportReport {
	imported := "Imported"
	if o.DryRun {
		imported = "To import"
	}
	return ImportReport{Keyspace: o.Keyspace, DryRun: o.DryRun, Problems: []string{}, Tallies: []Tally{
		{Outcome: Imported, Description: imported},
		{Outcome: Repeated, Description: "Already in Sojourn"},
		{Outcome: Ended, Description: "Ended in Sojourn, or too old for the policy"},
		{Outcome: Locked, Description: "Ended, since the user is locked"},
		{Outcome: Half, Description: "Skipped as halves"},
		{Outcome: Foreign, Description: "Skipped as not the repository's"},
		{Outcome: UnusableID, Description: "Left behind: the id cannot be a token"},
		{Outcome: OverLimit, Description: "Left behind: over the user's limit"},
		{Outcome: Refused, Description: "Left behind: refused"},
	}}
}

// Count adds up the hashes of the outcomes.
func (r ImportReport) Count(outcomes ...Outcome) (count int) {
	for _, tally := range r.Tallies {
		if slices.Contains(outcomes, tally.Outcome) {
			count += tally.Count
		}
	}
	return count
}

func (m *importer) count(r result, user string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	tally := &m.report.Tallies[slices.IndexFunc(m.report.Tallies, func(t Tally) bool { return t.Outcome == r.outcome })]
	tally.Count++
	if r.reason != "" && len(tally.Examples) < maxExamples {
		tally.Examples = append(tally.Examples, fmt.Sprintf("An entity of the user %.256q: %s", user, r.reason))
	}
	switch {
	case r.outcome != Imported && r.outcome != Repeated && r.outcome != OverLimit:
	case user == "":
		m.report.Anonymous++
	default:
		m.perUser[user]++
		m.report.MostPerUser = max(m.report.MostPerUser, m.perUser[user])
	}
}

// explainGaps adds a problem for whatever would log users out if the repository were dropped now.
func (m *importer) explainGaps() {
	var problem string
	switch left := m.report.Count(UnusableID, OverLimit, Refused); {
	case left > 0:
		problem = fmt.Sprintf("Live entities left behind: %d. Mend the cause and run again, or their users must log in anew.", left)
	case m.source.layout.unprovenSet && m.report.Count(Foreign) > 0:
		problem = fmt.Sprintf("No _class or :idx key shows the set %q to be a repository's id set. If it is one, run again with --id-set.", m.Keyspace)
	case m.report.Count(Imported, Repeated, Ended, Locked) == 0:
		problem = fmt.Sprintf("Redis holds no live entity of the keyspace %q. Unless all have moved, check --keyspace, "+
			"which takes no final colon, and the URL's database.", m.Keyspace)
	default:
		return
	}
	m.report.Problems = append(m.report.Problems, problem)
}
