package store

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// linkSlack is how much longer than its session a link can last, since it is written first.
const linkSlack = time.Minute

// link lists a session that is about to be made under its upstream, label and impersonator, if it has those.
func (s *Store) link(ctx context.Context, planned *session.Session, lifetime time.Duration) error {
	member := format.LinkMember(planned)
	durable := planned.Impersonator != "" // else a failover could hide it from the impersonator's revocation
	for _, link := range s.Links(planned.Realm, planned.Origin) {
		inputs := script.LinkUpstreamInputs{Name: link.Name, Member: member, Lifetime: lifetime + linkSlack, Durable: durable}
		if err := s.scripts.LinkUpstream(ctx, script.Call{Partition: link.Partition, Durable: durable}, inputs); err != nil {
			return err
		}
	}
	return nil
}

// whileLinked links a planned session, makes it, and unlinks it again if that was refused or was a repeat.
func (s *Store) whileLinked(ctx context.Context, planned *session.Session, lifetime time.Duration, create func() (Created, error)) (Created, error) {
	if err := s.link(ctx, planned, lifetime); err != nil {
		return Created{}, err
	}
	created, err := create()
	if created.Token.ID() != planned.ID && !errors.Is(err, session.ErrUnavailable) {
		s.Upkeep.Unlink(ctx, planned)
	}
	return created, err
}

// readLink returns the members of an origin's first link.
func (s *Store) readLink(ctx context.Context, realm string, origin session.Origin) ([]string, error) {
	if !s.Opened() {
		return nil, script.ErrNotOpen
	}
	link := s.Links(realm, origin)[0]
	key := s.In(link.Partition, link.Name)
	members := redis.NewStringSliceCmd(ctx, "zrange", key, 0, -1)
	_, err := s.scripts.Conn.Read(ctx, key, members)
	return members.Val(), session.Unavailable(err)
}

// maxLabelled bounds the answer of Labelled. A label is meant for one browser's session.
const maxLabelled = 16

// Labelled returns the live sessions that have a label, and of many those that can last longest.
func (s *Store) Labelled(ctx context.Context, caller session.Caller, label string) (live []*session.Session, err error) {
	members, err := s.readLink(ctx, caller.Realm, session.Origin{Label: label})
	for i := len(members) - 1; i >= 0 && err == nil && len(live) < maxLabelled; i-- {
		found, miss := s.Get(ctx, caller, format.LinkedID(members[i]))
		if err = session.KeepUnavailable(miss); miss == nil && found.Label == label {
			live = append(live, found)
		}
	}
	return live, err
}

// RevokeUpstream ends the sessions that have each part of a valid upstream that is set, and counts them.
// Unless provenBy is zero, it keeps those whose user authenticated after that time.
func (s *Store) RevokeUpstream(ctx context.Context, caller session.Caller, upstream session.Upstream, provenBy session.Time) (int, error) {
	origin := session.Origin{Authentication: session.Authentication{Upstream: upstream}}
	return s.revokeLinked(ctx, caller, origin, script.RevokeLinkedInputs{
		Reason: "upstream", Issuer: upstream.Issuer, Subject: upstream.Subject, Sid: upstream.SID, ProvenBy: provenBy,
	})
}

// revokeLinked runs the script for each user on an origin's link. A session can pass to another user meanwhile,
// even to one whose turn is over. So it goes on until the link names no new session, and once more if there were several users.
func (s *Store) revokeLinked(ctx context.Context, caller session.Caller, origin session.Origin, inputs script.RevokeLinkedInputs) (int, error) {
	seen, again := map[string]bool{}, false
	var revoked atomic.Int64
	for {
		members, err := s.readLink(ctx, caller.Realm, origin)
		if err != nil {
			return int(revoked.Load()), err
		}
		known := len(seen)
		var users []string
		for _, member := range members {
			seen[member], users = true, append(users, format.LinkedUser(member))
		}
		if len(seen) == known && !again {
			return int(revoked.Load()), nil
		}
		users = slices.Compact(slices.Sorted(slices.Values(users)))
		again = len(seen) > known && len(users) > 1
		err = script.Each(len(users), func(i int) error {
			count, err := s.revokeLinkedOfUser(ctx, caller, users[i], inputs)
			revoked.Add(int64(count))
			return err
		})
		if err != nil {
			return int(revoked.Load()), err
		}
	}
}

// revokeLinkedOfUser runs the script on each page of a user's index.
func (s *Store) revokeLinkedOfUser(ctx context.Context, caller session.Caller, user string, inputs script.RevokeLinkedInputs) (revoked int, _ error) {
	inputs.User = user
	for unreadable := false; ; {
		reply, err := s.scripts.RevokeLinked(ctx, s.revocationCall(caller, user), inputs)
		if err != nil {
			return revoked, err
		}
		revoked += reply.Revoked
		unreadable = unreadable || reply.Unreadable
		if reply.Next == 0 {
			return revoked, unreadableIf(unreadable)
		}
		inputs.After = reply.Next
	}
}
