package main

import (
	"context"
	"errors"

	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// memory measures how much Redis grows for each session. Sojourn's log has a budget of its own, so it is weighed apart.
func (b *bench) memory(ctx context.Context) error {
	sojourn, sojournErr := b.servers.StartSojourn(ctx)
	peer, peerErr := b.servers.StartPeer(ctx)
	if err := errors.Join(sojournErr, peerErr); err != nil {
		return err
	}
	return errors.Join(b.weigh(ctx, "sojourn", sojourn), b.weigh(ctx, "peer", peer))
}

func (b *bench) weigh(ctx context.Context, row string, system *stack.System) error {
	empty, emptyErr := system.Redis.Bytes(ctx)
	_, fillErr := fill(ctx, system, b.sessions)
	withLog, withLogErr := system.Redis.Bytes(ctx)
	events, trimErr := system.Redis.EmptyStreams(ctx)
	withoutLog, withoutLogErr := system.Redis.Bytes(ctx)
	if err := errors.Join(emptyErr, fillErr, withLogErr, trimErr, withoutLogErr); err != nil {
		return err
	}
	b.samples.Add(row, "session-bytes", (withoutLog-empty)/float64(b.sessions))
	if events > 0 {
		b.samples.Add(row, "event-bytes", (withLog-withoutLog)/float64(events))
	}
	return nil
}
