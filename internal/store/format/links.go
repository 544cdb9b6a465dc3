package format

import "github.com/sojourn-sessions/sojourn/internal/session"

// A Link is the place of an UpstreamKey. A provider's logout names its own subject or sid, and not the
// user, whose partition holds the sessions. So each session is first listed under both, and likewise
// under its label and its impersonator. A link only says where to look: the session's own fields decide whether it ends.
type Link struct {
	Partition int
	Name      string
}

// Links returns the links of an origin's sid, subject, label and impersonator, in this order and as far as it has those.
func (k *Keys) Links(realm string, origin session.Origin) (links []Link) {
	upstream := origin.Upstream
	for _, part := range []struct{ kind, value string }{{"sid", upstream.SID}, {"subject", upstream.Subject}} {
		if part.value != "" {
			digest := Digest(InRealm(realm, upstream.Issuer+"\x00"+part.kind+"\x00"+part.value))
			links = append(links, Link{k.UserPartition(digest), UpstreamKey + digest})
		}
	}
	if origin.Label != "" {
		digest := Digest(InRealm(realm, "\x00label\x00"+origin.Label))
		links = append(links, Link{k.UserPartition(digest), UpstreamKey + digest})
	}
	if origin.Impersonator != "" { // in that user's partition, so that their revocation needs no other shard
		user := InRealm(realm, origin.Impersonator)
		links = append(links, Link{k.UserPartition(user), UpstreamKey + Digest(user)})
	}
	return links
}

// LinkMember is how a link lists a session: its id, followed by its user.
func LinkMember(s *session.Session) string { return string(s.ID) + InRealm(s.Realm, s.UserID) }

// LinkedID returns the id of a LinkMember.
func LinkedID(member string) session.ID {
	return session.ID(member[:min(session.IDLength, len(member))])
}

// LinkedUser returns the user of a LinkMember, as InRealm names it.
func LinkedUser(member string) string { return member[min(session.IDLength, len(member)):] }
