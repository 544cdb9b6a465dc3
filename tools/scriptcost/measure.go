package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// A session has a browser's address and user agent, and four attributes.
const (
	client = `"client":{"ip":"203.0.113.7","userAgent":"Mozilla/5.0 (Windows NT 10.0; Win64; x64) ` +
		`AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"}`
	attributes = `{"csrf":"8f14e45fceea167a5a36dedd4bea2543","locale":"en-GB","role":"customer","tenant":"acme-1"}`
	patch      = `{"locale":"fr-FR"}`
	apiKey     = "a-key-for-counting-instructions"
)

type cost struct {
	operation    string
	instructions float64 // for one session
}

// run is one build at work on a Redis of its own. It keeps its first error, after which it does nothing.
type run struct {
	ctx       context.Context //nolint:containedctx // a run is one call's work
	api       string
	isRelease bool
	redis     *countedRedis
	tokens    []string
	costs     []cost
	err       error
}

// measure counts each operation of one build. The release has neither private sessions nor a browser's
// operations, so its plain create and patch stand in for them.
func measure(ctx context.Context, binary string, isRelease bool, sessions int) ([]cost, error) {
	redis, err := startRedis(ctx)
	if err != nil {
		return nil, err
	}
	defer redis.process.Kill()
	r := &run{ctx: ctx, redis: redis, isRelease: isRelease, tokens: make([]string, sessions)}
	api, err := r.startAPI(binary)
	if err != nil {
		return nil, err
	}
	defer api.Kill()

	// A first round loads the scripts and gives every partition a log, as a running store has.
	for i := range sessions / 4 {
		r.create(i)
		r.patch(i)
		r.logOut(i)
	}
	r.count("Create a private session", r.create)
	time.Sleep(20 * time.Second) // a validation slides once a tenth of the idle timeout has passed
	r.count("Validate and slide", func(i int) { r.send("GET /v1/session", r.tokens[i], "") })
	r.count("Patch a private session", r.patch)
	r.count("Log out", r.logOut)
	if isRelease {
		r.count("A browser's login", r.create)
		r.count("A browser's save", r.patch)
	} else {
		r.count("A browser's login", r.commitLogin)
		r.count("A browser's save", r.commitSave)
	}
	return r.costs, r.err
}

// count does an operation to every session, and notes its mean cost.
func (r *run) count(operation string, do func(i int)) {
	_, errBefore := r.redis.count(r.ctx)
	for i := range r.tokens {
		do(i)
	}
	instructions, err := r.redis.count(r.ctx)
	r.costs = append(r.costs, cost{operation, instructions / float64(len(r.tokens))})
	r.err = errors.Join(r.err, errBefore, err)
}

func (r *run) startAPI(binary string) (*testproc.Process, error) {
	api, _, err := freeAddr()
	ops, _, opsErr := freeAddr()
	if err = errors.Join(err, opsErr); err != nil {
		return nil, err
	}
	r.api = api
	process, err := start(binary, "api", "--listen", api, "--ops-listen", ops, "--api-key", apiKey, "--log-level", "error",
		"--redis-url", "redis://"+r.redis.client.Options().Addr, "--partitions", "16")
	if err != nil {
		return nil, err
	}
	return process, stack.Await(r.ctx, "the API", func() (bool, error) {
		_, err := stack.Fetch(r.ctx, ops, "/readyz")
		return err == nil, nil
	})
}

func (r *run) create(i int) {
	private := `"eventAttributes":"none",`
	if r.isRelease {
		private = ""
	}
	body := fmt.Sprintf(`{%s"userId":"user-%08d","idleTimeoutSeconds":200,%s,"attributes":%s}`, private, i, client, attributes)
	r.tokens[i] = r.send("POST /v1/sessions", "", body).Token
}

func (r *run) patch(i int)  { r.send("PATCH /v1/session", r.tokens[i], `{"attributes":`+patch+`}`) }
func (r *run) logOut(i int) { r.send("DELETE /v1/session", r.tokens[i], "") }

func (r *run) commitLogin(i int) {
	r.commit(i, fmt.Sprintf(`"intent":"login","userId":"user-%08d",%s,"set":%s`, i, client, attributes))
}

func (r *run) commitSave(i int) {
	r.commit(i, fmt.Sprintf(`"intent":"save","visit":%q,"set":%s`, r.tokens[i], patch))
}

// commit keeps the answer's visit in place of a token.
func (r *run) commit(i int, members string) {
	results := r.send("POST /v1/browser/commit", "", fmt.Sprintf(`{"items":[{"nonce":%q,%s}]}`, rand.Text(), members)).Results
	if len(results) == 1 && results[0].Outcome == "saved" {
		r.tokens[i] = results[0].Visit
	} else if r.err == nil {
		r.err = fmt.Errorf("a commit was not saved: %s", members)
	}
}

// answer holds what a run needs of any of the API's answers.
type answer struct {
	Token   string
	Results []struct{ Outcome, Visit string }
}

func (r *run) send(route, token, body string) (decoded answer) {
	if r.err != nil {
		return decoded
	}
	method, path, _ := strings.Cut(route, " ")
	request, _ := http.NewRequestWithContext(r.ctx, method, "http://"+r.api+path, strings.NewReader(body)) // the routes are well formed
	request.Header = http.Header{"Authorization": {"Bearer " + apiKey}, "Session-Token": {token}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.err = err
		return decoded
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode/100 != 2 {
		r.err = errors.Join(err, fmt.Errorf("%s: %s", route, text))
	}
	_ = json.Unmarshal(text, &decoded) // a logout's answer is empty
	return decoded
}
