package checker

import (
	"math"
	"net/http"
	"slices"

	"github.com/anishathalye/porcupine"
)

// operations turns records into Porcupine's terms. A write of unknown outcome never
// returns, so it may take effect at any later time, or after everything: not at all.
func operations(records []Record, attempts int) []porcupine.Operation {
	var ops []porcupine.Operation
	var last int64
	for _, r := range withoutIdleRepeats(records, attempts) {
		r.Input.latest = r.latestEffect()
		r.Input.followsErasure = r.Input.Kind == Login && slices.ContainsFunc(records, func(other Record) bool {
			return other.Input.Kind == Erase && other.Call.Before(r.Return)
		})
		op := porcupine.Operation{
			ClientId: r.Client, Input: r.Input, Output: r.Output,
			Call: int64(r.Call.Sub(records[0].Call)), Return: int64(r.Return.Sub(records[0].Call)),
		}
		if r.Output.Unknown() {
			if !r.Input.Kind.changesState() {
				continue
			}
			op.Return, r.Input.unanswered = math.MaxInt64, true
		}
		last = max(last, int64(r.Return.Sub(records[0].Call)))
		for _, step := range append(stepsOf(r), endOfRenewed(r, records)...) {
			op.Input, op.Output = step.Input, step.Output
			ops = append(ops, op)
		}
	}
	return append(ops, porcupine.Operation{Input: Input{Kind: end}, Output: Output{}, Call: last + 1, Return: last + 2})
}

// stepsOf returns the atomic steps of an operation. Other operations may come between them.
func stepsOf(r Record) []Record {
	in, out := r.Input, r.Output
	first, last := Record{Input: in}, r
	switch {
	case in.Kind == Create && in.Key == "" && out.Unknown():
		return []Record{r, {Input: Input{Kind: abandon, Label: in.Label, unanswered: true}, Output: out}}
	case in.Kind == Login && !out.Unknown(): // without the token, nobody sees what the session inherits
		last.Input.Kind = inherit
	case in.Kind == Create && in.Visitor != nil:
		last.Input.Kind = finish
	default:
		return []Record{r}
	}
	switch {
	case out.Status == http.StatusCreated:
		first.Output = Output{Status: out.Status, Token: out.Token}
	case out.Ended && in.exposedToLoss: // so may the marker, between the steps
		return []Record{first}
	case !out.Ended && !out.Unknown(): // the first step refused it
		return []Record{r}
	}
	return []Record{first, last}
}

// endOfRenewed returns the step endRenewed of a login that may have one. To shorten the search, it is left out if nobody renewed the cookie.
func endOfRenewed(r Record, records []Record) []Record {
	renewsCookie := func(other Record) bool { return other.Input.Kind == Renew && other.Input.Token == r.Input.Token }
	mayBeSaved := r.Output.Status == http.StatusCreated || r.Output.Unknown()
	if r.Input.Kind != Login || !r.Input.Live || !mayBeSaved || !slices.ContainsFunc(records, renewsCookie) {
		return nil
	}
	r.Input.Kind = endRenewed
	return []Record{{Input: r.Input, Output: Output{Status: r.Output.Status}}}
}

// usefulAttempts returns how many unanswered attempts of one request can have an effect. Such an attempt may
// take effect at any later time, so a further one adds nothing, unless Redis has lost what the first one did.
func usefulAttempts(records []Record) int {
	useful := 1
	for _, r := range records {
		if r.Input.Kind == wipe || r.Input.Kind == promote || r.Input.Kind == restore {
			useful++
		}
	}
	return useful
}

// withoutIdleRepeats shortens the search, by keeping only the first few unanswered attempts of each request.
func withoutIdleRepeats(records []Record, needed int) []Record {
	attempts := map[int]int{} // by label
	var kept []Record
	for _, r := range slices.SortedStableFunc(slices.Values(records), func(a, b Record) int { return a.Call.Compare(b.Call) }) {
		if r.Input.repeatable() && r.Output.Unknown() {
			if attempts[r.Input.Label]++; attempts[r.Input.Label] > needed {
				continue
			}
		}
		kept = append(kept, r)
	}
	return kept
}
