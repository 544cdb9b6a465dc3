package stack

import (
	"bytes"
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// StartConsole starts `sojourn dev` and a janitor. That console has no sign-in, whose constant cost would flatter the ratios.
func (g *Servers) StartConsole(ctx context.Context) (*System, error) {
	s, err := g.newSystem()
	if err == nil {
		err = assignAddrs(&s.Addr, &s.Console)
	}
	if err != nil {
		return nil, err
	}
	return s, g.startWithJanitor(ctx, s, []string{"dev", "--listen", s.Addr, "--api-key", APIKey, "--console-listen", s.Console})
}

// AwaitConsole waits until the console has read the log.
func (s *System) AwaitConsole(ctx context.Context) error {
	return Await(ctx, "the console to catch up", func() (bool, error) {
		overview, err := Fetch(ctx, s.Console, "/realms/default")
		return !bytes.Contains(overview, []byte("still reading the log")), err
	})
}

// AwaitErasures waits until Redis holds nothing of an erased user.
func (r *Redis) AwaitErasures(ctx context.Context) error {
	keys := format.NewKeys("sojourn", format.DefaultPartitions)
	return Await(ctx, "the erasures to finish", func() (bool, error) {
		answers, err := r.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, key := range keys.InEach(keys.AllPartitions(), format.StateKey) {
				pipe.HExists(ctx, key, format.StateErasing)
			}
			return nil
		})
		return !slices.ContainsFunc(answers, func(answer redis.Cmder) bool { return answer.(*redis.BoolCmd).Val() }), err
	})
}
