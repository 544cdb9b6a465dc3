package checker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type exchange struct {
	in  Input
	out Output
}

func created(label int, token string) exchange {
	return exchange{Input{Kind: Create, Label: label}, Output{Status: 201, Token: token, Session: View{Label: label, Version: 1}}}
}

func valid(token string, v View) exchange {
	return exchange{Input{Kind: Validate, Token: token}, Output{Status: 200, Session: v}}
}

func gone(token string) exchange {
	return exchange{Input{Kind: Validate, Token: token}, Output{Status: 404}}
}

func listed(views ...View) exchange {
	return exchange{Input{Kind: List}, Output{Status: 200, Listed: views}}
}

func rotated(from, to string, grace bool) exchange {
	return exchange{Input{Kind: Rotate, Token: from, Grace: grace}, Output{Status: 200, Token: to, Session: View{Label: 1, Version: 2}}}
}

func unanswered(e exchange) exchange { return exchange{e.in, Output{Status: 503}} }

func befell(kind Kind) exchange { return exchange{Input{Kind: kind}, Output{Status: 200}} }

// inTurn makes a history in which each exchange ends before the next begins.
func inTurn(exchanges ...exchange) []Record {
	var records []Record
	for i, e := range exchanges {
		call := time.Unix(int64(2*i), 0)
		records = append(records, Record{Call: call, Return: call.Add(time.Second), Input: e.in, Output: e.out})
	}
	return records
}

func TestModelTellsLegalHistoriesFromIllegalOnes(t *testing.T) {
	t.Parallel()
	var (
		fresh, changed = View{Label: 1, Version: 1}, View{Label: 1, Version: 2, Fields: Fields{7}}

		login     = created(1, "A")
		logout    = exchange{Input{Kind: Logout, Token: "A"}, Output{Status: 204}}
		patch     = exchange{Input{Kind: Patch, Token: "A", Value: 7}, Output{Status: 200, Session: changed}}
		lock      = exchange{Input{Kind: Lock}, Output{Status: 200}}
		revokeAll = exchange{Input{Kind: RevokeAll}, Output{Status: 200, Revoked: 1}}

		erase     = exchange{Input{Kind: Erase}, revokeAll.out}
		eraseNone = exchange{erase.in, lock.out}

		keyed    = exchange{Input{Kind: Create, Label: 1, Key: "K"}, login.out}
		withCart = View{Label: 1, Version: 2, Cart: 1}
		visited  = exchange{Input{Kind: Create, Label: 1, Key: "K", Visitor: &visitor{}}, Output{Status: 201, Token: "A", Session: withCart, Carried: true}}
		imported = exchange{Input{Kind: Import, Label: 1, Token: "A"}, login.out}
		required = Input{Kind: Create, Label: 2, Token: "A", RequireReplaced: true}
		cut      = exchange{Input{Kind: SetTimeout, Token: "A", Cut: 2}, Output{Status: 200, Session: View{Label: 1, Version: 2, Cut: 2}}}

		strict, evicting = Model{}, Model{Evicting: true}
	)
	type steps = []exchange
	for name, c := range map[string]struct {
		model   Model
		history steps
		legal   bool
	}{
		"a session's life":              {strict, steps{login, patch, valid("A", changed), logout, gone("A")}, true},
		"a live session is missing":     {strict, steps{login, gone("A")}, false},
		"a read is stale":               {strict, steps{login, patch, valid("A", fresh)}, false},
		"a patch follows a logout":      {strict, steps{login, logout, patch}, false},
		"a session outlives revoke-all": {strict, steps{login, revokeAll, valid("A", fresh)}, false},
		"a locked user logs in":         {strict, steps{lock, login}, false},
		"an error is no 503":            {strict, steps{login, {patch.in, Output{Status: 500}}}, false},

		"an erasure ends a session":     {strict, steps{login, erase, gone("A"), created(2, "B")}, true},
		"a session outlives an erasure": {strict, steps{login, erase, valid("A", fresh)}, false},
		"an erasure miscounts":          {strict, steps{login, eraseNone}, false},
		"an erasure keeps a lock":       {strict, steps{lock, eraseNone, {Input{Kind: seeLock}, Output{Status: 200}}}, true},
		"an erasure removes a lock":     {strict, steps{lock, eraseNone, login}, false},
		"a lock is not listed":          {strict, steps{lock, {Input{Kind: seeLock}, Output{Status: 404}}}, false},

		"the limit evicts the oldest": {strict, steps{login, created(2, "B"), created(3, "C"), created(4, "D"), gone("A")}, true},
		"the limit is exceeded":       {strict, steps{login, created(2, "B"), created(3, "C"), created(4, "D"), valid("A", fresh)}, false},

		"rotations agree":           {strict, steps{login, rotated("A", "B", true), rotated("A", "B", true)}, true},
		"rotations disagree":        {strict, steps{login, rotated("A", "B", true), rotated("A", "C", true)}, false},
		"a token outlives no grace": {strict, steps{login, rotated("A", "B", false), valid("A", View{Label: 1, Version: 2})}, false},

		"a 503 happened":          {strict, steps{login, unanswered(patch), valid("A", changed)}, true},
		"a 503 did not happen":    {strict, steps{login, unanswered(patch), valid("A", fresh)}, true},
		"a 503 happened late":     {strict, steps{login, unanswered(logout), valid("A", fresh), gone("A")}, true},
		"a 503 happened twice":    {strict, steps{login, unanswered(patch), valid("A", View{Label: 1, Version: 3, Fields: Fields{7}})}, false},
		"a 503 was undone":        {strict, steps{login, unanswered(logout), gone("A"), valid("A", fresh)}, false},
		"a 503 was abandoned":     {strict, steps{unanswered(login), listed(fresh), listed()}, true},
		"a 201 was abandoned":     {strict, steps{login, listed(fresh), listed()}, false},
		"a lost rotation retried": {strict, steps{login, unanswered(rotated("A", "B", true)), valid("A", View{Label: 1, Version: 2}), rotated("A", "B", true)}, true},

		"a repeat gets the same token":       {strict, steps{keyed, keyed, listed(fresh)}, true},
		"a repeat gets another token":        {strict, steps{keyed, {keyed.in, created(1, "B").out}}, false},
		"a repeat follows a 503":             {strict, steps{unanswered(keyed), listed(fresh), keyed, valid("A", fresh)}, true},
		"a repeat is refused after logout":   {strict, steps{keyed, logout, {keyed.in, sessionEnded}}, true},
		"a repeat revives a session":         {strict, steps{keyed, logout, keyed}, false},
		"a repeat is refused without cause":  {strict, steps{keyed, {keyed.in, sessionEnded}}, false},
		"a repeat finishes a login":          {strict, steps{unanswered(visited), listed(fresh), visited, valid("A", withCart)}, true},
		"a repeat loses the cart":            {strict, steps{unanswered(visited), {visited.in, login.out}}, false},
		"a visitor outlives its login":       {strict, steps{visited, {Input{Kind: SeeVisitor}, Output{Status: 200}}}, false},
		"an import is repeated":              {strict, steps{imported, patch, {imported.in, Output{Status: 200, Token: "A", Session: changed}}}, true},
		"an import revives a session":        {strict, steps{imported, logout, imported}, false},
		"a required session is gone":         {strict, steps{login, logout, {required, Output{Status: 404}}}, true},
		"a required session is done without": {strict, steps{login, logout, {required, created(2, "B").out}}, false},
		"a timeout changes":                  {strict, steps{login, cut, valid("A", cut.out.Session)}, true},
		"a timeout changes back":             {strict, steps{login, cut, valid("A", View{Label: 1, Version: 2})}, false},

		"a session outlives a wipe":          {strict, steps{login, befell(wipe), valid("A", fresh)}, false},
		"evicting: a session ends early":     {evicting, steps{login, gone("A")}, true},
		"evicting: revoke-all overlooks one": {evicting, steps{login, {revokeAll.in, Output{Status: 200}}, valid("A", fresh)}, true},
		"evicting: a session returns":        {evicting, steps{login, gone("A"), valid("A", fresh)}, false},
		"evicting: a logout is undone":       {evicting, steps{login, logout, valid("A", fresh)}, false},
		"evicting: a read is stale":          {evicting, steps{login, patch, valid("A", fresh)}, false},
		"evicting: a locked user logs in":    {evicting, steps{lock, login}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireVerdict(t, c.legal, c.model.check("alice", inTurn(c.history...), searchLimit))
		})
	}
}

func TestOverlappingOperationsTakeEffectInEitherOrder(t *testing.T) {
	t.Parallel()
	logout := exchange{Input{Kind: Logout, Token: "A"}, Output{Status: 204}}
	records := inTurn(created(1, "A"), logout, valid("A", View{Label: 1, Version: 1}))
	require.Error(t, Model{}.check("alice", records, searchLimit))

	records[1].Return = records[2].Return
	require.NoError(t, Model{}.check("alice", records, searchLimit))
}

func TestSeedFixesTheSchedule(t *testing.T) {
	t.Parallel()
	planOf := func(seed uint64, realmName, userID string) any {
		return plan(seed, &history{realm: realm{name: realmName}, userID: userID, visits: 2})
	}
	first := planOf(1, "default", "alice")
	assert.Equal(t, first, planOf(1, "default", "alice"))
	assert.NotEqual(t, first, planOf(2, "default", "alice"))
	assert.NotEqual(t, first, planOf(1, "default", "bob"))
	assert.NotEqual(t, first, planOf(1, OtherRealm, "alice"))
}
