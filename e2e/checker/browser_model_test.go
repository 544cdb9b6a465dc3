package checker

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func commitOf(kind Kind, label int, cookie string) Input {
	return Input{Kind: kind, Label: label, Token: cookie, Key: fmt.Sprint("nonce-", label), Value: 7}
}

// granted is a login or a renewal that sets the cookie.
func granted(kind Kind, cookie, token string, v View) exchange {
	return exchange{commitOf(kind, v.Label, cookie), Output{Status: 201, Token: token, Session: v}}
}

// asSpare marks the session of an answer.
func asSpare(e exchange) exchange {
	e.out.Spare = true
	return e
}

func opens(cookie string, v View) exchange {
	return exchange{Input{Kind: Read, Token: cookie}, Output{Status: 200, Session: v}}
}

func misses(cookie string, late bool) exchange {
	return exchange{Input{Kind: Read, Token: cookie}, Output{Status: 404, Late: late}}
}

// pause stands in a history for a minute without requests.
var pause = exchange{Input{Kind: "pause"}, Output{}}

// inBrowser is inTurn for a browser's user, with a millisecond for each exchange.
func inBrowser(rejects bool, exchanges []exchange) (records []Record) {
	now := time.Unix(0, 0)
	for _, e := range exchanges {
		if now = now.Add(2 * time.Millisecond); e.in == pause.in {
			now = now.Add(time.Minute)
			continue
		}
		e.in.Browser, e.in.Reject, e.in.sent = true, rejects, now
		records = append(records, Record{Call: now, Return: now.Add(time.Millisecond), Input: e.in, Output: e.out})
	}
	return records
}

func TestModelTellsLegalHistoriesOfABrowserFromIllegalOnes(t *testing.T) {
	t.Parallel()
	var (
		one, two, three, four = View{Label: 1}, View{Label: 2}, View{Label: 3}, View{Label: 4}
		withField             = func(label int) View { return View{Label: label, Fields: Fields{7}} }

		login   = granted(Login, "", "A", one)
		save    = exchange{commitOf(Save, 8, "A"), Output{Status: 200, Session: withField(1)}}
		resave  = exchange{Input{Kind: Save, Label: 7, Token: "A", Key: "K", Value: 5}, Output{Status: 200, Session: View{Label: 1, Fields: Fields{5}}}}
		renew   = granted(Renew, "A", "B", two)
		logout  = exchange{commitOf(BrowserLogout, 9, "A"), Output{Status: 204}}
		dropped = func(e exchange, late bool) exchange { return exchange{e.in, Output{Status: 404, Late: late}} }

		racing = exchange{Input{Kind: Login, Label: 3, Token: "A", Key: "K", Live: true}, Output{Status: 201, Token: "C", Session: three}}

		first, second = granted(Login, "old", "A", one), asSpare(granted(Login, "old", "B", two))
		third, fourth = granted(Login, "", "C", three), granted(Login, "", "D", four)

		duringALoss = func(e exchange) exchange {
			e.in.exposedToLoss = true
			return e
		}

		guest   = &visitor{cart: 1, token: "V", arrived: time.Unix(0, 0)}
		asGuest = func(token string, v View) exchange {
			e := granted(Login, "", token, v)
			e.in.Visitor = guest
			return e
		}
	)
	type steps = []exchange
	for name, c := range map[string]struct {
		history steps
		rejects bool
		legal   bool
	}{
		"a login's life":                  {history: steps{login, save, opens("A", withField(1)), logout, misses("A", false)}, legal: true},
		"a save follows a logout":         {history: steps{login, logout, save}},
		"a save is dropped without cause": {history: steps{login, dropped(save, false)}},
		"a save's repeat changes nothing": {history: steps{login, save, resave, {save.in, resave.out}}, legal: true},
		"a save's repeat overwrites":      {history: steps{login, save, resave, save}},
		"a locked user logs in":           {history: steps{{Input{Kind: Lock}, Output{Status: 200}}, login}},
		"a login is ended without cause":  {history: steps{{login.in, sessionEnded}}},

		"a renewal keeps its place":       {history: steps{login, third, renew, listed(three, two), misses("A", true)}, legal: true},
		"a renewal loses the attributes":  {history: steps{login, save, renew}},
		"a renewed token lives on":        {history: steps{login, renew, opens("A", one)}},
		"two renewals win":                {history: steps{login, renew, granted(Renew, "A", "C", three)}},
		"a replaced cookie is not late":   {history: steps{login, renew, misses("A", false)}},
		"a cookie stops being late":       {history: steps{login, renew, pause, misses("A", false)}, legal: true},
		"a logout follows two renewals":   {history: steps{login, renew, granted(Renew, "B", "C", three), logout, listed()}, legal: true},
		"a logout misses a renewal":       {history: steps{login, renew, dropped(logout, false)}},
		"a logout follows a login":        {history: steps{login, granted(Login, "A", "B", two), logout}},
		"a later login leaves a renewal":  {history: steps{login, renew, granted(Login, "A", "C", three), listed(three, two)}, legal: true},
		"a racing login ends a renewal":   {history: steps{login, renew, racing, listed(three)}, legal: true},
		"a racing login leaves a renewal": {history: steps{login, renew, racing, listed(three, two)}},

		"a spare is not listed":           {history: steps{first, second, listed(one)}, legal: true},
		"a second click is no spare":      {history: steps{first, granted(Login, "old", "B", two)}},
		"a spare is listed":               {history: steps{first, second, listed(two, one)}},
		"a spare is not counted":          {history: steps{first, third, fourth, second, listed(four, three, one)}, rejects: true, legal: true},
		"two clicks share a session":      {history: steps{first, {second.in, first.out}}},
		"a spare takes the first's place": {history: steps{first, second, opens("B", two), listed(two)}, legal: true},
		"an unused first click stays":     {history: steps{first, second, opens("B", two), listed(two, one)}},
		"two browsers are both listed":    {history: steps{first, second, opens("A", one), opens("B", two), listed(two, one)}, legal: true},
		"a second browser meets the limit": {
			history: steps{first, third, fourth, second, opens("A", one), misses("B", false)}, rejects: true, legal: true,
		},
		"a second browser evades the limit": {history: steps{first, third, fourth, second, opens("A", one), opens("B", two), listed(two, four, three, one)}},
		"a spare ends at once":              {history: steps{first, second, misses("B", false)}},
		"a spare expires":                   {history: steps{first, second, pause, misses("B", false)}, legal: true},
		"a later login is no second click":  {history: steps{first, pause, granted(Login, "old", "B", two), listed(two, one)}, legal: true},

		"both clicks get the attributes": {
			history: steps{login, save, granted(Login, "A", "B", withField(2)), asSpare(granted(Login, "A", "C", withField(3)))}, legal: true,
		},
		"a second click loses the attributes": {history: steps{login, save, granted(Login, "A", "B", withField(2)), asSpare(granted(Login, "A", "C", three))}},
		"a wipe takes a second click's attributes": {
			history: steps{login, save, granted(Login, "A", "B", withField(2)), duringALoss(asSpare(granted(Login, "A", "C", three)))}, legal: true,
		},
		"a wipe makes up attributes":    {history: steps{login, granted(Login, "A", "B", two), duringALoss(asSpare(granted(Login, "A", "C", withField(3))))}},
		"both clicks get the cart":      {history: steps{asGuest("A", View{Label: 1, Cart: 1}), asSpare(asGuest("B", View{Label: 2, Cart: 1}))}, legal: true},
		"a second click loses the cart": {history: steps{asGuest("A", View{Label: 1, Cart: 1}), asSpare(asGuest("B", two))}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireVerdict(t, c.legal, Model{}.check("alice", inBrowser(c.rejects, c.history), searchLimit))
		})
	}
}

func requireVerdict(t *testing.T, legal bool, err error) {
	t.Helper()
	if legal {
		require.NoError(t, err)
	} else {
		require.ErrorAs(t, err, new(*Violation))
	}
}
