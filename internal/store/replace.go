package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// No script can reach two partitions, so a login that replaces a session of another takes steps:
//
//  1. Read the old session, to refuse what could not be finished.
//  2. Create the new one. A refusal, such as a lock, leaves the old one alive.
//  3. End the old one. Only that step gives its attributes, so they reach one successor at most.
//  4. Give them to the new one.
//
// The caller gets the token only after the last step. With an idempotency key, steps 2 to 4 each
// leave a marker, so a repeat can take up the work wherever it stopped.

// planReplacement is step 1. It adds to the inputs of step 2 the format.Replacement that is left to do
// afterwards, if there is one, or returns the reason to refuse the login.
func (s *Store) planReplacement(ctx context.Context, caller session.Caller, login Login, oldToken session.Token, inputs *script.CreateInputs) error {
	old, err := s.find(ctx, caller, oldToken.ID(), format.HashOf(oldToken), false)
	switch {
	case errors.Is(err, session.ErrSessionNotFound) && !login.RequireReplaced:
		return nil // an ended session is no error
	case err == nil && old.UserID == "" && !login.DropAttributes:
		err = (old.Attributes.Without(login.Attributes) + login.Attributes).Validate()
	}
	if err != nil {
		return err
	} else if old.UserID == "" {
		inputs.Visitor = oldToken.ID()
	}
	plan, err := json.Marshal(format.Replacement{
		OldID: oldToken.ID(), OldHash: []byte(format.HashOf(oldToken)), OfUser: old.UserID != "",
		Carry: !login.DropAttributes, Required: login.RequireReplaced, Browser: login.Browser, Removed: login.Attributes.Removals(),
	})
	inputs.Unfinished = string(plan)
	return err
}

// finishReplacement is steps 3 and 4.
func (s *Store) finishReplacement(ctx context.Context, caller session.Caller, created Created, marker, unfinished string) (Created, error) {
	var plan format.Replacement
	if json.Unmarshal([]byte(unfinished), &plan) != nil {
		return Created{}, format.ErrUnreadable
	}
	id := created.Token.ID()
	if !plan.Carry && !plan.Required {
		marker = "" // a repeat may simply end the old session again, so nothing needs to be noted
	}
	ended, err := s.scripts.Replace(ctx, script.Call{Session: plan.OldID, Caller: caller, Durable: plan.OfUser},
		script.ReplaceInputs{
			ID: plan.OldID, Hash: string(plan.OldHash), Successor: id, Repeatable: marker != "", Browser: plan.Browser, Renewal: plan.Browser && plan.Required,
		})
	inputs := script.FinishInputs{ID: id, Marker: marker}
	switch old, err := decode(plan.OldID, ended.Record, err); {
	case errors.Is(err, session.ErrUnavailable):
		return Created{}, err
	case err != nil && plan.Required: // it ended after step 1, so the new session must not stay
		s.abandon(ctx, caller, id)
		return Created{}, err
	case err == nil && plan.Carry && old.UserID == "":
		inputs.Carried, inputs.Private = true, old.Private
		inputs.Patch = string(old.Attributes.Without(created.Session.Attributes + plan.Removed))
	}

	if created.Carried = inputs.Carried; marker == "" && inputs.Patch == "" {
		return created, nil
	}
	finished, err := s.scripts.Finish(ctx, script.Call{Session: id, Caller: caller}, inputs)
	if marker == "" && errors.Is(err, session.ErrSessionEnded) {
		// A parallel request has ended the new session, as it could have done a moment after the answer.
		return Created{Token: created.Token, Session: created.Session}, nil
	}
	made, err := decode(id, finished.Record, err)
	return Created{Token: created.Token, Session: made, Carried: finished.Carried}, err
}

// carryForSecondClick gives a browser's login the attributes of a session that its first click has replaced.
// A user's attributes carry over only while the first click's session lives, which a spare session shows.
func (s *Store) carryForSecondClick(ctx context.Context, caller session.Caller, created Created, login Login) (Created, error) {
	old, err := s.Previous(ctx, caller, *login.Replaces)
	if err != nil || old.UserID != "" && (old.UserID != created.Session.UserID || !created.Session.Spare) {
		return created, session.KeepUnavailable(err)
	}
	id, own := created.Token.ID(), created.Session.Attributes+login.Attributes.Removals()
	finished, err := s.scripts.Finish(ctx, script.Call{Session: id, Caller: caller}, script.FinishInputs{
		ID: id, Marker: login.marker(caller.Realm), Carried: true, Late: true, Private: old.Private,
		Patch: string(old.Attributes.Without(own + session.Removing(old.Attributes.Excess(own)))),
	})
	made, err := decode(id, finished.Record, err)
	return Created{Token: created.Token, Session: made, Carried: finished.Carried}, err
}

// Previous returns a token's session as it was when a browser's login replaced it, for format.ReplacedTime.
// That session has ended, so its user must not be let in.
func (s *Store) Previous(ctx context.Context, caller session.Caller, token session.Token) (*session.Session, error) {
	token, err := s.resolve(ctx, caller.Realm, token)
	if err == nil {
		err = s.explainMiss(ctx, caller.Realm, token, session.ErrSessionNotFound) // this checks the token and the realm
	}
	if !errors.Is(err, session.ErrReplaced) {
		return nil, err
	}
	raw, _, err := s.get(ctx, s.In(s.SessionPartition(token.ID()), format.PreviousKey+string(token.ID())))
	if errors.Is(err, redis.Nil) {
		return nil, session.ErrReplaced
	}
	return decode(token.ID(), raw, err)
}

// explainMiss turns an ErrSessionNotFound into ErrReplaced if the token's session has just been
// replaced, into ErrDisplaced or into an EndedError. Any other error is returned as it is.
func (s *Store) explainMiss(ctx context.Context, realm string, token session.Token, miss error) error {
	if !errors.Is(miss, session.ErrSessionNotFound) || token.ID() == "" {
		return miss
	}
	secrets, now, err := s.get(ctx, s.In(s.SessionPartition(token.ID()), format.ReplacedKey+format.InRealm(realm, string(token.ID()))))
	reason, hasReason := strings.CutPrefix(secrets, format.HashOf(token)+format.ReasonMark)
	switch {
	case errors.Is(err, redis.Nil):
	case errors.Is(err, script.ErrNotOpen): // the miss came from a record that was found, and stands
	case err != nil:
		return err
	case secrets == format.HashOf(token)+format.DisplacedMark:
		return session.ErrDisplaced
	case hasReason && slices.Contains(session.EndReasons, reason):
		return session.EndedError{Reason: reason}
	case (&format.Record{Secrets: secrets}).Match(format.HashOf(token), now) != format.NoToken:
		return session.ErrReplaced
	}
	return miss
}
