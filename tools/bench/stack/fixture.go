package stack

import (
	"fmt"
	"slices"
	"testing"
)

// fixture lets a program start the servers that the tests use, which expect a testing.TB.
// It has only the methods that those servers call.
type fixture struct {
	testing.TB
	cleanups []func()
}

type fixtureFailure struct{ error }

// run calls start, and returns its fatal failure as an error.
func (f *fixture) run(start func(testing.TB)) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case fixtureFailure:
			f.stop()
			err = cause.error
		default:
			panic(cause)
		}
	}()
	start(f)
	return nil
}

// stop ends what run started.
func (f *fixture) stop() {
	for _, cleanup := range slices.Backward(f.cleanups) {
		cleanup()
	}
	f.cleanups = nil
}

// Helper does nothing.
func (*fixture) Helper() {}

// Cleanup adds a step to stop.
func (f *fixture) Cleanup(cleanup func()) { f.cleanups = append(f.cleanups, cleanup) }

// Fatalf ends run.
func (*fixture) Fatalf(format string, args ...any) {
	panic(fixtureFailure{fmt.Errorf(format, args...)})
}
