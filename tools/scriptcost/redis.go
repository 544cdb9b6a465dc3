package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// countedRedis is a Redis under callgrind. It counts the parsing of commands, the scripts and the
// reads of records, so that work cannot hide by moving between those. It leaves out what a whole
// pipeline shares: system calls, HELLO and TIME.
type countedRedis struct {
	process *testproc.Process
	client  *redis.Client
	dir     string
	dumps   int
}

func startRedis(ctx context.Context) (*countedRedis, error) {
	addr, port, err := freeAddr()
	if err != nil {
		return nil, err
	}
	r := &countedRedis{client: redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Minute, DialerRetries: 600})}
	if r.dir, err = testproc.Dir(); err != nil {
		return nil, err
	}
	r.process, err = start("valgrind", "--tool=callgrind", "--quiet", "--callgrind-out-file="+filepath.Join(r.dir, "counts"),
		"--compress-strings=no", "--dump-after=echoCommand",
		redistest.Program(), "--bind", "127.0.0.1", "--port", port, "--dir", r.dir, "--logfile", "redis.log", "--save", "")
	if err != nil {
		return nil, err
	}
	return r, stack.Await(ctx, "Redis under callgrind", func() (bool, error) { return r.client.Ping(ctx).Err() == nil, nil })
}

// count returns the instructions since the last call. ECHO makes callgrind write them to a file.
func (r *countedRedis) count(ctx context.Context) (instructions float64, err error) {
	if err := r.client.Echo(ctx, "").Err(); err != nil {
		return 0, err
	}
	r.dumps++
	dump, err := os.ReadFile(filepath.Join(r.dir, "counts."+strconv.Itoa(r.dumps)))
	if err != nil {
		return 0, err
	}
	for _, function := range strings.Split(string(dump), "\nfn=") {
		// Redis runs each command through call(). Callgrind names it call'2 for a script's commands,
		// which are part of that script's count already.
		if !strings.HasPrefix(function, "call'") {
			for _, match := range countedCalls.FindAllStringSubmatch(function, -1) {
				inclusive, _ := strconv.ParseFloat(match[1], 64) // it is digits
				instructions += inclusive
			}
		}
	}
	if instructions == 0 {
		return 0, errors.New("callgrind counted nothing: this redis-server lacks its symbols")
	}
	return instructions, nil
}

// countedCalls matches the record of one function's calls to another, which ends with their whole cost.
var countedCalls = regexp.MustCompile(`cfn=(?:processMultibulkBuffer|evalShaCommand|getCommand)\ncalls=.*\n\S+ (\d+)`)

func start(program string, args ...string) (*testproc.Process, error) {
	cmd := exec.Command(program, args...) //nolint:gosec,noctx // our own programs, which testproc ends
	cmd.Stderr = os.Stderr
	return testproc.Start(cmd)
}

func freeAddr() (addr, port string, err error) {
	number, err := testproc.Port()
	return "127.0.0.1:" + strconv.Itoa(number), strconv.Itoa(number), err
}
