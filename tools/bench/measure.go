package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/tools/bench/load"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// sample is one timed job.
type sample struct {
	row    string // under which its figures are kept
	system *stack.System
	job    load.Job
	// items is the number of operations in each request.
	items int
	// writes says that the job appends to Sojourn's log.
	writes bool
}

// measure runs a sample's job, keeps its rate, its p99 and each process's CPU time, and returns the number of requests.
func (b *bench) measure(ctx context.Context, s sample) (requests int, err error) {
	before, err := s.system.CPU()
	if err != nil {
		return 0, err
	}
	saveProfiles := b.startProfiles(ctx, s)
	result, runErr := s.job.Run(ctx)
	// The janitor's work on a write's events is part of that write's cost.
	if runErr == nil && s.writes {
		runErr = s.system.AwaitJanitor(ctx)
	}
	after, err := s.system.CPU()
	if err := errors.Join(runErr, err, saveProfiles()); err != nil {
		return 0, fmt.Errorf("%s: %w", s.row, err)
	}
	items := float64(max(1, s.items))
	b.samples.Add(s.row, "rate", result.Rate()*items)
	b.samples.Add(s.row, "p99", result.Percentile(99).Seconds()*1e3)
	for process, used := range after {
		b.samples.Add(s.row, process, (used-before[process]).Seconds()*1e6/float64(result.Count())/items)
	}
	return result.Count(), nil
}

// startProfiles profiles Sojourn during a job of fixed duration, if the flags ask for that. The last round's files are kept.
func (b *bench) startProfiles(ctx context.Context, s sample) (save func() error) {
	var group errgroup.Group
	if b.profileDir == "" || s.system.APIOps == "" || s.job.Duration == 0 {
		return group.Wait
	}
	for process, addr := range map[string]string{"api": s.system.APIOps, "janitor": s.system.JanitorOps} {
		group.Go(func() error {
			profile, err := stack.Fetch(ctx, addr, fmt.Sprintf("/debug/pprof/profile?seconds=%d", s.job.Duration/time.Second))
			if err := errors.Join(err, os.MkdirAll(b.profileDir, 0o750)); err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(b.profileDir, s.row+"-"+process+".pprof"), profile, 0o600)
		})
	}
	return group.Wait
}
