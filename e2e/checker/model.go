package checker

import (
	"fmt"
	"hash/maphash"
	"net/http"

	"github.com/anishathalye/porcupine"
)

// Model says what a history is held to. The zero value is the whole promise.
type Model struct {
	// Evicting allows what an evicting maxmemory-policy can do.
	Evicting bool
	// EvictingAll, with Evicting, allows it of keys without a time to live too: locks, logs and schedules.
	EvictingAll bool
	// Trimmed allows the log to have dropped events, so it need not replay.
	Trimmed bool
}

// state is a user on the primary and, once a replica has stopped following it, on that replica.
type state struct {
	primary user
	replica replica
	ended   bool // the history has reached its end
}

func (s state) equal(other state) bool {
	return s.ended == other.ended && s.primary.equal(other.primary) && s.replica.equal(other.replica)
}

// hash keeps Porcupine from comparing each state with all others that the same operations led to.
func (s state) hash() uint64 {
	const prime = 1099511628211 // FNV's
	var sum uint64
	for _, u := range []user{s.primary, s.replica.user} {
		for _, h := range u.sessions {
			sum = (sum ^ maphash.Comparable(hashSeed, h.View) ^ uint64(h.standing)) * prime
		}
		for _, m := range u.markers {
			sum = (sum ^ uint64(m.label)) * prime
		}
		sum = (sum + 1) * prime
	}
	return sum
}

var hashSeed = maphash.MakeSeed()

// successors returns each state that an operation can lead to.
func (m Model) successors(s state, in Input, out Output) (possible []any) {
	if s.ended || in.Kind == end {
		return []any{state{ended: true}}
	}
	for _, variant := range in.variants() {
		for _, next := range m.step(s, variant, out) {
			// An unanswered request without an effect waits for the end. Trying it at each place would multiply the search.
			if !in.unanswered || !next.equal(s) {
				possible = append(possible, next)
			}
		}
	}
	return possible
}

func (m Model) step(s state, in Input, out Output) (possible []state) {
	switch {
	case in.Kind == wipe:
		return []state{{}}
	case in.Kind == detach:
		return []state{{primary: s.primary, replica: replica{user: s.primary, detached: true}}}
	case (in.Kind == promote || in.Kind == restore) && !s.replica.detached:
		return nil
	case in.Kind == promote:
		return []state{{primary: s.replica.user}}
	case in.Kind == restore:
		return []state{{primary: s.replica.user, replica: s.replica}}
	}
	if in.Key != "" && in.Kind != finish && out.Token != "" {
		s.primary, s.replica.user = s.primary.learn(in.Label, out.Token), s.replica.learn(in.Label, out.Token)
	}
	if m.EvictingAll && (in.Kind == Create || in.Kind == Import) && out.Status != http.StatusForbidden {
		s.primary.locked = false
	}
	step := s.primary.step
	if m.Evicting {
		step = s.primary.stepEvicting
	}
	next, ok := step(in, out)
	if !ok {
		return nil
	}
	for _, replica := range s.replica.after(in, out, s.primary, next) {
		possible = append(possible, state{primary: next, replica: replica})
	}
	return possible
}

func (m Model) porcupine() porcupine.Model {
	model := porcupine.NondeterministicModel{
		Init:              func() []any { return []any{state{}} },
		Step:              func(s, in, out any) []any { return m.successors(s.(state), in.(Input), out.(Output)) },
		Equal:             func(a, b any) bool { return a.(state).equal(b.(state)) },
		Hash:              func(s any) uint64 { return s.(state).hash() },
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
