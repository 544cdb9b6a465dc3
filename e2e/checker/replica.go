package checker

import "slices"

// replica is what a user will have if a copy that has stopped following the primary takes over:
// that copy, with the endings, locks and unlocks that the primary has made since.
type replica struct {
	user
	detached bool
	// unheard holds the labels of the repeatable requests that got no answer, and whose endings were lost.
	unheard []int
}

func (r replica) equal(other replica) bool {
	return r.detached == other.detached && r.user.equal(other.user) && slices.Equal(r.unheard, other.unheard)
}

// after returns what the replica can be once an operation has taken the primary from before to after.
// It must keep an ending that was acknowledged, and may keep any other. A shorter idle timeout waits for no replica, so it may be lost too.
func (r replica) after(in Input, out Output, before, after user) []replica {
	if !r.detached {
		return []replica{r}
	}
	kept := r
	kept.user = r.withEndings(before, after)
	if in.Kind == Erase {
		kept.user = kept.withoutReplacedData()
	}
	switch acknowledged := out.Status/100 == 2 && in.Kind != SetTimeout; {
	case acknowledged && kept.lacks(in, out):
		return nil
	case acknowledged, kept.equal(r):
		return []replica{kept}
	case in.repeatable():
		r.unheard = sortedWith(r.unheard, in.Label, func(label int) int { return label })
	}
	return []replica{kept, r}
}

// lacks reports whether an acknowledged request would be undone. The request found nothing left to
// end on the primary, because an unanswered one had come first, and the replica has lost that one's ending.
func (r replica) lacks(in Input, out Output) bool {
	switch in.Kind {
	case Logout, BrowserLogout, RevokeAll, Lock, Erase, Unlock, Rotate:
		next, _ := r.apply(in, out.Token)
		return !next.equal(r.user)
	default:
		return slices.Contains(r.unheard, in.Label)
	}
}

// withEndings makes those of the primary's changes that a failover must not undo.
func (u user) withEndings(before, after user) user {
	if before.locked != after.locked {
		u.locked = after.locked
	}
	if after.locked && !before.locked {
		u.sessions = nil
	}
	for _, old := range before.sessions {
		switch own, live := u.labelled(old.Label), after.labelled(old.Label); {
		case live < 0:
			u = u.without(own).withImportMarker(before, old.Label)
		case own >= 0:
			u = u.with(own, u.sessions[own].withRestrictions(old, after.sessions[live]))
		case after.sessions[live].previous != old.previous:
			u = u.withImportMarker(before, old.Label)
		}
	}
	return u
}

// withImportMarker keeps an import that was ended or rotated from being made again, also if the import itself was lost.
func (u user) withImportMarker(primary user, label int) user {
	if at := primary.marked(label); at >= 0 && isForeign(primary.markers[at].token) && u.marked(label) < 0 {
		return u.mark(primary.markers[at])
	}
	return u
}

// withRestrictions repeats a rotation, or the shortening of an idle timeout.
func (s held) withRestrictions(before, after held) held {
	switch {
	case after.previous != before.previous && s.current == before.current:
		s.Version++
		s.current, s.previous, s.grace = after.current, after.previous, after.grace
	case s.current == "" && s.previous == after.previous: // a repeat may have shown the token of an unanswered rotation
		s.current = after.current
	}
	if after.Cut > max(before.Cut, s.Cut) {
		s.Version++
		s.Cut = after.Cut
	}
	return s
}
