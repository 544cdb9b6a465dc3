package checker

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// attempts is how often a client sends a repeatable request that gets no answer.
const attempts = 2

// secondClickLabel is added to a login's label to give its second click's.
const secondClickLabel = 1000

// visitor is an anonymous session with a cart. It is made for one login, whose label is its cart.
type visitor struct {
	create  request
	cart    int
	arrived time.Time
	token   string // empty if the create got no answer
}

// play makes one move, and reports whether it got an answer.
func (l *Load) play(h *history, client int, m move) bool {
	tokens, repeatables := h.known()
	if m.Stranger {
		tokens, _ = h.twin.known()
	}
	if m.Kind == again {
		if len(repeatables) > 0 {
			return l.persist(h, client, m.api, repeatables[max(0, len(repeatables)-1-m.tokenAge)])
		}
		m.Kind = Create
		if h.browser {
			m.Kind = Login
		}
	}
	in := m.input(tokens)
	switch in.Kind {
	case Read, Save, Login, Renew, BrowserLogout:
		return l.browse(h, client, m, in)
	case Import:
		in.Token = foreignPrefix + h.unique(in.Label)
	case Create:
		// With replicas to wait for, a key would make the replacement of a stranger two steps, which the model lacks.
		if m.keyed && !in.Stranger {
			in.Key = "key-" + h.unique(in.Label)
			if in.Token == "" && m.asVisitor {
				in.Visitor = l.arrive(h, m.api, in)
			}
		}
	}
	if !in.repeatable() || l.config.NoRepeats {
		return !l.do(h, client, m.api, in).Unknown()
	}
	h.offer(in)
	return l.submit(h, client, m, in)
}

// unique returns a text for one request. The user's twin gets the same one, so keys and imported tokens collide across realms.
func (h *history) unique(label int) string {
	return fmt.Sprintf("of-%s-with-label-%06d", h.userID, label)
}

// browse is play for one request of a browser: a read if it has a user's token, and then any commit.
func (l *Load) browse(h *history, client int, m move, in Input) bool {
	if in.Stranger && in.Kind != Read {
		in.Visit = h.twin.visitOf(in.Token)
	}
	if in.Token != "" && in.Visit == "" {
		read := l.do(h, client, m.api, Input{Kind: Read, Token: in.Token, Stranger: in.Stranger})
		makesVisitor := read.Status == http.StatusNotFound && !read.Late && (in.Kind == Save || in.Kind == Renew)
		if read.Unknown() || in.Kind == Read || makesVisitor {
			return !read.Unknown()
		}
		in.Visit, in.Live, in.Late = read.Visit, read.Status == http.StatusOK, read.Late
	}
	in.Key, in.sent = "key-"+h.unique(in.Label), time.Now()
	if in.Kind == Login && in.Token == "" && m.asVisitor {
		in.Visitor = l.arrive(h, m.api, in)
	}
	// The model has no expiry for a save's marker, and no late carry by the unanswered repeat of a login.
	if in.Kind == Renew || in.Kind == Login && in.Token == "" {
		h.offer(in)
	}
	if in.Kind != Login || in.cookie() == "" || !m.secondClick {
		return l.submit(h, client, m, in)
	}

	second := in
	second.Label += secondClickLabel
	second.Key = "key-" + h.unique(second.Label)
	var clicks sync.WaitGroup
	var answered [2]bool
	clicks.Go(func() { answered[0] = l.persist(h, client, m.api, in) })
	if !m.overlapping {
		clicks.Wait()
	}
	answered[1] = l.persist(h, clientsPerUser+1+client, m.api+1, second)
	clicks.Wait()
	return answered[0] && answered[1]
}

// submit is persist, beside a parallel attempt on the other API if the move has one.
func (l *Load) submit(h *history, client int, m move, in Input) bool {
	var second sync.WaitGroup
	defer second.Wait()
	if m.sentTwice {
		second.Go(func() { l.do(h, clientsPerUser+1+client, m.api+1, in) })
	}
	return l.persist(h, client, m.api, in)
}

// persist sends a repeatable request, and after a 503 sends it to the other API.
func (l *Load) persist(h *history, client, api int, in Input) (answered bool) {
	for attempt := range attempts {
		out := l.do(h, client, api+attempt, in)
		if out.Status == http.StatusCreated && in.Visitor != nil {
			l.do(h, client, api, Input{Kind: SeeVisitor, Token: in.Visitor.token, Visitor: in.Visitor})
		}
		if !out.Unknown() {
			return true
		}
	}
	return false
}

// arrive makes a visitor for a login. It returns nil unless that gives one outside the user's partition.
func (l *Load) arrive(h *history, api int, login Input) *visitor {
	v := &visitor{cart: login.Label, arrived: time.Now()}
	key, attributes := "visitor-"+login.Key, object{"cart": v.cart}
	if h.browser {
		v.create = commitRequest("save", key, object{"policy": evictPolicy, "set": attributes})
	} else {
		v.create = request{method: http.MethodPost, path: "/v1/sessions", key: key, body: object{"policy": evictPolicy, "attributes": attributes}}
	}
	_, answer := l.ask(h.realm, api, v.create)
	v.token = answer.Token

	h.mu.Lock()
	defer h.mu.Unlock()
	h.visitors = append(h.visitors, v)
	if v.token == "" || session.ID(answer.Session.ID).Partition(l.config.Partitions) == session.UserPartition(h.name(), l.config.Partitions) {
		return nil
	}
	return v
}

// leave ends a visitor's session, and reports whether it got an answer. If the visitor's create got
// none, a repeat finds the session.
func (l *Load) leave(h *history, v *visitor) (answered bool) {
	token := v.token
	if token == "" {
		status, answer := l.ask(h.realm, 0, v.create)
		if status != http.StatusCreated {
			return status == http.StatusConflict
		}
		token = answer.Token
	}
	status, _ := l.ask(h.realm, 0, request{method: http.MethodDelete, path: "/v1/session", token: token})
	return status == http.StatusNoContent
}
