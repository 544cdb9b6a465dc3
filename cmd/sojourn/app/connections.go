package app

import (
	"fmt"
	"math"
	"syscall"

	"github.com/sojourn-sessions/sojourn/internal/ops"
)

// How many connections a listener has by default, beyond those of pulls and streams.
const (
	connectionsBesideStreams        = 4096
	gatewayConnectionsBesideStreams = 512
)

// connectionLimits is the most connections of the ops listener, and of each other one.
type connectionLimits struct{ ops, api int }

// descriptorLimit is how many files and sockets the process may have open. Go has already raised it as far as it can.
func descriptorLimit() (int, error) {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, math.MaxInt32)), err //nolint:gosec // min bounds it
}

// connectionLimits shares the descriptors out. A quarter of them, and more of a very low limit, stay free for Redis and files.
func (c Config) connectionLimits(descriptors int) (connectionLimits, error) {
	forCallers := descriptors - max(descriptors/4, min(descriptors/2, 128))
	limits := connectionLimits{ops: max(1, min(ops.MaxConnections, forCallers/4))}
	if c.MaxConnections > 0 {
		limits.ops = min(limits.ops, c.MaxConnections)
	}
	if c.API == nil && c.Gateway == nil {
		return limits, nil
	}
	var wanted int
	var needsHalf bool // for forward auth's listener, or for the connections to upstreams
	if c.API != nil {
		wanted, needsHalf = c.API.Server.MaxStreams+connectionsBesideStreams, c.API.ForwardAuthListen != ""
	} else {
		wanted, needsHalf = c.Gateway.Server.MaxStreams+gatewayConnectionsBesideStreams, len(c.Gateway.Server.Upstreams) > 0
	}
	most := forCallers - limits.ops
	if needsHalf {
		most /= 2
	}
	limits.api = min(most, wanted)
	if c.MaxConnections > most {
		return limits, fmt.Errorf("--max-connections=%d does not fit the process's limit of %d open files: lower it to %d, or raise that limit (ulimit -n)",
			c.MaxConnections, descriptors, most)
	} else if c.MaxConnections > 0 {
		limits.api = c.MaxConnections
	}
	return limits, nil
}
