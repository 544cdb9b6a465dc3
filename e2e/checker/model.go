package checker

import (
	"fmt"
	"net/http"

	"github.com/anishathalye/porcupine"
)

// Model says what a history is held to. The zero value is the whole promise.
type Model struct {
	// Evicting allows what an evicting maxmemory-policy can do.
	Evicting bool
	// EvictingAll, with Evicting, allows it of keys without a time to live too: locks, logs and schedules.
	EvictingAll bool
	// Replicated forbids a failover to undo an acknowledged revocation, lock or rotation.
	Replicated bool
	// Trimmed allows the log to have dropped events, so it need not replay.
	Trimmed bool
}

// state is a user on the primary and, between detach and promote, on the replica.
type state struct {
	primary, replica user
	detached         bool
	ended            bool // the history has reached its end
}

func (s state) equal(other state) bool {
	return s.detached == other.detached && s.ended == other.ended && s.primary.equal(other.primary) && s.replica.equal(other.replica)
}

// successors returns each state that an operation can lead to.
func (m Model) successors(s state, in Input, out Output) (possible []any) {
	if s.ended || in.Kind == end {
		return []any{state{ended: true}}
	}
	for _, variant := range in.variants() {
		// An unanswered request without an effect waits for the end. Trying it at each place would multiply the search.
		if next, ok := m.step(s, variant, out); ok && (!in.unanswered || !next.equal(s)) {
			possible = append(possible, next)
		}
	}
	return possible
}

func (m Model) step(s state, in Input, out Output) (state, bool) {
	switch in.Kind {
	case wipe:
		return state{}, true
	case detach:
		return state{primary: s.primary, replica: s.primary, detached: true}, true
	case promote:
		return state{primary: s.replica}, s.detached
	}
	if in.Key != "" && in.Kind != finish && out.Token != "" {
		s.primary, s.replica = s.primary.learn(in.Label, out.Token), s.replica.learn(in.Label, out.Token)
	}
	if m.Replicated && s.detached && waitsForReplica(in, out) {
		if next, _ := s.replica.apply(in, out.Token); !next.equal(s.replica) {
			return s, false
		}
	}
	if m.EvictingAll && (in.Kind == Create || in.Kind == Import) && out.Status != http.StatusForbidden {
		s.primary.locked = false
	}
	var ok bool
	if m.Evicting {
		s.primary, ok = s.primary.stepEvicting(in, out)
	} else {
		s.primary, ok = s.primary.step(in, out)
	}
	return s, ok
}

func waitsForReplica(in Input, out Output) bool {
	switch in.Kind {
	case Logout, RevokeAll, Lock, Rotate, Renew, BrowserLogout:
		return out.Status/100 == 2
	case Create, Login:
		return out.Status/100 == 2 && in.Token != "" && !in.Stranger
	default:
		return false
	}
}

func (m Model) porcupine() porcupine.Model {
	model := porcupine.NondeterministicModel{
		Init:              func() []any { return []any{state{}} },
		Step:              func(s, in, out any) []any { return m.successors(s.(state), in.(Input), out.(Output)) },
		Equal:             func(a, b any) bool { return a.(state).equal(b.(state)) },
		DescribeOperation: func(in, out any) string { return describe(in.(Input), out.(Output)) },
		DescribeState: func(s any) string {
			u := s.(state).primary
			text := fmt.Sprintf("locked=%t", u.locked)
			for _, h := range u.sessions {
				text += fmt.Sprintf(" %v:%s/%s", h.View, short(h.current), short(h.previous))
				if h.standing == spare {
					text += "(spare)"
				}
			}
			return text
		},
	}
	return model.ToModel()
}
