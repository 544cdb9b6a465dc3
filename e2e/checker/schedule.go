package checker

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
)

const (
	lanes          = 4 // users being visited at any moment
	usersPerLane   = 8 // a lane takes its users in turn, so their sessions live through faults
	clientsPerUser = 3
	movesPerVisit  = 4 // of each client
	visitsPerUser  = 8
	// Each write without an answer doubles Porcupine's search, so a user retires after a few.
	unknownWritesPerUser = 3
)

// mix holds each kind as often as it is to be drawn.
var mix = []Kind{
	Validate, Validate, Validate, Validate, Validate, Validate, Validate, Validate, Validate, Validate,
	Create, Create, Create, Create, Create, Create, Create, Create,
	Patch, Patch, Patch, Patch, Patch, Patch, Patch, Patch,
	Rotate, Rotate, Rotate, Rotate,
	Logout, Logout, Refresh, Refresh, List, List,
	RevokeAll, Lock, Unlock, Unlock, Unlock, Unlock,
	Import, Import, SetTimeout, SetTimeout, again, again, again, again, again,
}

// browserMix is mix for a user who logs in by the browser's protocol. Each commit with a user's token follows a read of its own.
var browserMix = []Kind{
	Read, Read, Read, Read, Read, Read,
	Login, Login, Login, Login, Login, Login, Login, Login,
	Save, Save, Save, Save, Save, Save, Save, Save,
	Renew, Renew, Renew, Renew, Renew,
	BrowserLogout, BrowserLogout, BrowserLogout, List, List, List, List,
	RevokeAll, Lock, Unlock, Unlock, Unlock, Unlock, again, again, again,
}

// again stands in a plan for the repeat of an earlier request.
const again Kind = "again"

// move is a planned operation. Its token is known only when it runs.
type move struct {
	Input
	api      int  // which replica, modulo their number
	tokenAge int  // 0 is the token that the user's clients got last
	replaces bool // Create, Login

	keyed       bool // Create: with an Idempotency-Key
	asVisitor   bool // Create with a key, Login: if it has no token, it replaces a new visitor
	sentTwice   bool // a repeatable request: two attempts are sent at once
	secondClick bool // Login: another follows with the same cookie
	overlapping bool // the second click does not wait for the first one's answer
}

// plan returns what each client does on the next visit to a user. It depends only on the seed, the user and the number of visits so far.
func plan(seed uint64, h *history) (moves [clientsPerUser][movesPerVisit]move) {
	stream := fnv.New64()
	fmt.Fprintln(stream, h.name(), h.visits)
	random := rand.New(rand.NewPCG(seed, stream.Sum64()))
	mix, replacing := mix, 1 // of four logins
	if h.browser {
		mix, replacing = browserMix, 2
	}
	if h.erasable {
		mix = append(slices.Clip(mix), Erase)
	}
	unique := h.visits * clientsPerUser * movesPerVisit
	for client := range moves {
		for i := range moves[client] {
			unique++
			m := move{api: random.Int(), tokenAge: min(random.IntN(5), random.IntN(5)), replaces: random.IntN(4) < replacing}
			m.Input = Input{
				Kind: mix[random.IntN(len(mix))], Label: unique, Reject: h.rejects(), Browser: h.browser,
				Field: random.IntN(len(Fields{})), Value: unique, Grace: random.IntN(3) > 0,
			}
			if random.IntN(5) == 0 {
				m.IfVersion = 1 + random.IntN(2)
			}
			m.keyed, m.asVisitor, m.sentTwice = random.IntN(2) == 0, random.IntN(3) > 0, random.IntN(3) == 0
			m.RequireReplaced, m.Cut = !h.browser && random.IntN(2) == 0, random.IntN(3)
			m.secondClick, m.overlapping = random.IntN(2) == 0, random.IntN(2) == 0
			m.Stranger, m.ByID = h.twin != nil && random.IntN(6) == 0, random.IntN(2) == 0
			moves[client][i] = m
		}
	}
	return moves
}

// input gives the move its token. A user who has none yet logs in instead.
func (m move) input(tokens []string) Input {
	in := m.Input
	switch {
	case in.Kind == Import, in.Kind == List, in.Kind.endsAll(), in.Kind == Unlock:
	case (in.Kind == Create || in.Kind == Login) && !m.replaces:
	case len(tokens) == 0 && in.Browser:
		in.Kind = Login
	case len(tokens) == 0:
		in.Kind = Create
	default:
		in.Token = tokens[max(0, len(tokens)-1-m.tokenAge)]
	}
	if in.Kind == Create && isForeign(in.Token) {
		in.Token = "" // reading the alias would be a step of its own, which the model lacks
	}
	in.RequireReplaced = in.RequireReplaced && in.Token != ""
	in.Stranger = in.Stranger && in.Token != ""
	in.ByID = in.ByID && in.Stranger && !isForeign(in.Token) && (in.Kind == Validate || in.Kind == Patch || in.Kind == Logout)
	return in
}
