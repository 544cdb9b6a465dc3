package checker

import (
	"slices"
	"testing"
)

// failingOver returns a history in which a replica holds some exchanges, lacks the next ones, and then takes over.
func failingOver(held, lacked, later []exchange) []exchange {
	return slices.Concat(held, []exchange{befell(detach)}, lacked, []exchange{befell(promote)}, later)
}

// Each case has an outcome that the model must allow, and one that it must refuse.
func TestAFailoverUndoesNoAcknowledgedEnding(t *testing.T) {
	t.Parallel()
	type steps = []exchange
	var (
		fresh, second = View{Label: 1, Version: 1}, View{Label: 1, Version: 2}
		patched       = View{Label: 1, Version: 2, Fields: Fields{7}}
		shortened     = View{Label: 1, Version: 2, Cut: 2}

		login     = created(1, "A")
		keyed     = exchange{Input{Kind: Create, Label: 1, Key: "K"}, login.out}
		atLimit   = steps{login, created(2, "B"), created(3, "C")}
		logout    = exchange{Input{Kind: Logout, Token: "A"}, Output{Status: 204}}
		revokeAll = exchange{Input{Kind: RevokeAll}, Output{Status: 200, Revoked: 1}}
		lock      = exchange{Input{Kind: Lock}, Output{Status: 200}}
		unlock    = exchange{Input{Kind: Unlock}, Output{Status: 204}}
		refused   = exchange{login.in, Output{Status: 403}}
		rotate    = rotated("A", "B", true)
		patch     = exchange{Input{Kind: Patch, Token: "A", Value: 7}, Output{Status: 200, Session: patched}}
		cut       = exchange{Input{Kind: SetTimeout, Token: "A", Cut: 2}, Output{Status: 200, Session: shortened}}
		replace   = exchange{Input{Kind: Create, Label: 2, Token: "A"}, Output{Status: 201, Token: "B", Session: View{Label: 2, Version: 1}, Carried: true}}
		evict     = exchange{Input{Kind: Create, Label: 4, Key: "K"}, created(4, "D").out}

		foreign  = foreignPrefix + "A"
		imported = exchange{Input{Kind: Import, Label: 1, Token: foreign}, created(1, foreign).out}
		reimport = exchange{imported.in, sessionEnded}

		isGone, isBack = steps{gone("A")}, steps{valid("A", fresh)}
	)
	for name, c := range map[string]struct{ held, lacked, right, wrong steps }{
		"a logout":                  {steps{login}, steps{logout}, isGone, isBack},
		"a logout, for a moment":    {steps{login}, steps{logout}, isGone, steps{valid("A", fresh), gone("A")}},
		"a logout that it held":     {steps{login, logout}, nil, isGone, isBack},
		"a revoke-all":              {steps{login}, steps{revokeAll}, isGone, isBack},
		"an erasure":                {steps{login}, steps{{Input{Kind: Erase}, revokeAll.out}}, isGone, isBack},
		"a lock":                    {nil, steps{lock}, steps{refused}, steps{login}},
		"a lock's revocations":      {steps{login}, steps{{lock.in, revokeAll.out}, unlock}, isGone, isBack},
		"an unlock":                 {steps{lock}, steps{unlock}, steps{login}, steps{refused}},
		"a lock after an unlock":    {steps{lock}, steps{unlock, lock}, steps{refused}, steps{login}},
		"a rotation's old token":    {steps{login}, steps{rotated("A", "B", false)}, isGone, isBack},
		"a rotation's new token":    {steps{login}, steps{rotate}, steps{valid("B", second), valid("A", second)}, steps{gone("B")}},
		"a login that replaced":     {steps{login}, steps{replace}, steps{gone("A"), gone("B")}, isBack},
		"a login that evicted":      {atLimit, steps{evict}, isGone, isBack},
		"a shorter idle timeout":    {steps{login}, steps{cut}, steps{valid("A", shortened)}, isGone},
		"the ending of an import":   {nil, steps{imported, revokeAll}, steps{reimport}, steps{imported}},
		"the rotation of an import": {nil, steps{imported, rotated(foreign, "B", false)}, steps{reimport}, steps{imported}},
		"an import that was lost":   {nil, steps{imported}, steps{imported}, steps{reimport}},
		"a session that was kept":   {steps{login}, steps{created(2, "B"), {Input{Kind: Logout, Token: "B"}, logout.out}}, isBack, isGone},
		"a patch that it lacked":    {steps{login}, steps{patch}, isBack, isGone},
		"a patch that it held":      {steps{login, patch}, nil, steps{valid("A", patched)}, isBack},
		"a 503 that was lost":       {steps{login}, steps{unanswered(logout), gone("A")}, isBack, steps{gone("A"), valid("A", fresh)}},
		"a 503 that was kept":       {steps{login}, steps{unanswered(logout), gone("A")}, isGone, steps{valid("A", fresh), gone("A")}},
		"a logout after a 503":      {steps{login}, steps{unanswered(logout), gone("A"), logout}, isGone, isBack},
		"a lock after a 503":        {nil, steps{unanswered(lock), refused, lock}, steps{refused}, steps{login}},
		"a rotation after a 503":    {steps{login}, steps{unanswered(rotate), valid("A", second), rotate}, steps{valid("B", second)}, isBack},
		"an eviction after a 503":   {atLimit, steps{unanswered(evict), gone("A"), evict}, isGone, isBack},
		"a login that lands twice":  {nil, steps{unanswered(keyed), listed(fresh)}, steps{listed(), unanswered(keyed), listed(fresh)}, steps{listed(), listed(fresh)}},
		"a copy that is used twice": {steps{login}, steps{befell(restore), logout, created(2, "B")}, steps{gone("A"), gone("B")}, isBack},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireVerdict(t, true, Model{}.check("alice", inTurn(failingOver(c.held, c.lacked, c.right)...), searchLimit))
			requireVerdict(t, false, Model{}.check("alice", inTurn(failingOver(c.held, c.lacked, c.wrong)...), searchLimit))
		})
	}
}

func TestAFailoverUndoesNoEndingOfABrowser(t *testing.T) {
	t.Parallel()
	type steps = []exchange
	one, two := View{Label: 1}, View{Label: 2}
	login := steps{granted(Login, "", "A", one)}
	for name, ending := range map[string]exchange{
		"a logout":  {commitOf(BrowserLogout, 9, "A"), Output{Status: 204}},
		"a renewal": granted(Renew, "A", "B", two),
		"a login":   granted(Login, "A", "B", two),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check := func(later ...exchange) error {
				return Model{}.check("alice", inBrowser(false, failingOver(login, steps{ending}, later)), searchLimit)
			}
			requireVerdict(t, true, check(misses("A", false), misses("B", false), listed()))
			requireVerdict(t, false, check(opens("A", one)))
		})
	}
}
