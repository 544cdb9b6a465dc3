//go:build faults

package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// Each of these takes one mechanism out of the product, and repeats a fault that the real one passes.

// requireCaught repeats a step until the checker finds a history that no order explains.
func (r *run) requireCaught(step func()) {
	r.t.Helper()
	var err error
	// On a busy machine one step can take all of the harness's patience, so ten steps are always allowed.
	for steps, began := 0, time.Now(); err == nil && (steps < 10 || time.Since(began) < harness.Patience); steps++ {
		step()
		r.load.Paused(func() { err = r.load.Linearizable(checker.Model{}) })
	}
	require.ErrorAs(r.t, err, new(*checker.Violation), "the checker must catch the mutant")
	note(r.t, "caught within %d operations", r.load.Answered())
}

// requireCaughtWithoutAFault is the rest of a test whose mutant needs only the load.
func requireCaughtWithoutAFault(t *testing.T, binary string) {
	t.Helper()
	t.Parallel()
	r := newRun(t, standalone)
	r.store.Binary = binary
	r.start().requireCaught(func() { r.advance(200) })
}

func TestMutantWithoutTheFence(t *testing.T) {
	binary := buildWith(t, "../../internal/store/script/runner.go", "2, write.Key, r.In(c.Partition, format.FenceKey),", "1, write.Key,")
	t.Parallel()
	r := newRun(t, cluster)
	r.store.Binary, r.store.Partitions = binary, 4
	r.start().halfMove(r.random.IntN(r.store.Partitions), true)
	r.requireCaught(func() { r.advance(200) })
}

// Like an HSET, this patch makes up whatever it does not find.
func TestMutantWithoutTheExistsCheck(t *testing.T) {
	const read = "r, err := s.readLive(ctx, caller, id, hash)\n"
	binary := buildWithEach(t, map[string][]string{
		"../../internal/store/patch.go": {read, read + `if errors.Is(err, session.ErrSessionNotFound) {
			r = &reading{hash: hash}
			r.ID = id
			return s.patchInRedis(ctx, caller, r, change, timeouts{})
		}
		`},
		"../../lua/patch.lua": {"if not raw then", `local header = struct.pack(layout.FORMAT .. layout.FLAGS_AND_TIMES .. layout.VERSION, 1, 0, partition.now, partition.now, 60, 60, 0)
raw = raw or record.with_secrets(header .. layout.NO_LENGTHS, hash)
user = user or ""
if false then`},
	})
	requireCaughtWithoutAFault(t, binary)
}

func TestMutantThatStoresAPatchMergedOnAnOutdatedRead(t *testing.T) {
	requireCaughtWithoutAFault(t, buildWith(t, "../../lua/swap_record.lua", `redis.pcall("GET", record_key) == read`, "true"))
}

func TestMutantWithoutTheRealmCheckOfReads(t *testing.T) {
	requireCaughtWithoutAFault(t, buildWith(t, "../../internal/store/validate.go", "if r.Realm != caller.Realm {", "if false {"))
}

func TestMutantWithoutTheRealmCheckOfScripts(t *testing.T) {
	requireCaughtWithoutAFault(t, buildWith(t, "../../lua/lib/realms.lua", "return prefix == partition.realm or", "return true or"))
}

// Every answer of this one is right, so only the check of the log can catch it.
func TestMutantWithoutTheRealmCheckOfEvents(t *testing.T) {
	binary := buildWith(t, "../../lua/pull.lua", "realms.is_callers(fields[layout.ENTRY_USER])", "true")
	t.Parallel()
	r := newRun(t, standalone)
	r.store.Binary = binary
	_, err := r.start().check(checker.Model{})
	require.ErrorContains(t, err, `of the realm "`+checker.OtherRealm+`"`)
}

// Readers blank an erased user's events until the copy takes the log's place, so only a later read shows these faults.
func TestMutantWhoseCopyOfTheLog(t *testing.T) {
	const blank, add = "erasures.blank(entry)", `redis.call("XADD", copy, entry[1], unpack(entry[2]))`
	// One build serves for all. The key prefix names the fault.
	binary := buildWith(t, "../../lua/scrub.lua",
		"local linked = {}", `local linked = {}
local function has(fault) return string.find(partition.base, fault, 1, true) end`,
		blank, `if not (has("keeps") and entry[2][layout.ENTRY_TYPE] == "session.updated") then `+blank+" end",
		add, `if has("blanks") then `+blank+` end
if not (has("drops") and entry[2][layout.ENTRY_TYPE] == "user.unlocked") then `+add+" end")
	t.Parallel()
	for fault, want := range map[string]string{
		"keeps":  "an erasure left the event",
		"blanks": "no erasure covers|but the log gives",
		"drops":  "is not in the log|the log says|lost \\d+ events",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, standalone)
			r.store.Binary, r.store.Prefix = binary, fault
			r.start().advance(*operations)
			_, err := r.check(checker.Model{})
			require.Error(t, err, "the checker must catch the mutant")
			require.Regexp(t, want, err.Error())
		})
	}
}

func TestMutantWhoseLogoutFollowsNoRenewal(t *testing.T) {
	requireCaughtWithoutAFault(t, buildWith(t, "../../lua/revoke.lua", "markers.follow(id, options.hash)", "id"))
}

func TestMutantWithoutSpareSessions(t *testing.T) {
	requireCaughtWithoutAFault(t, buildWith(t, "../../lua/create.lua", "clicks.first(options.click)", "nil"))
}

func TestMutantWithoutTheSendOnceRule(t *testing.T) {
	const opening = "func didNotRun(err error) bool {\n\treturn "
	binary := buildWith(t, "../../internal/redis/redisconn/send.go", opening, opening+"!isReply(err) || ")
	t.Parallel()
	r := newRun(t, standalone)
	r.store.Binary = binary
	proxies := r.interpose()
	r.start().requireCaught(func() { r.dropReplies(proxies) })
}

func TestMutantWithoutTheRoleCheck(t *testing.T) {
	binary := buildWith(t, "../../internal/redis/redisconn/role.go", "bytes.Contains(reply, roleReplica)", "false")
	t.Parallel()
	r := newRun(t, redistest.Options{Replicas: 1})
	r.store.Binary = binary
	r.startBehindOneName().demote()
	r.requireCaught(func() { r.advance(20) })
}

func TestMutantThatWaitsForNoReplica(t *testing.T) {
	binary := buildWith(t, "../../internal/redis/redisconn/replicas.go", "return int(r.count.Load())", "return 0")
	t.Parallel()
	r := newRun(t, redistest.Options{Replicas: 1})
	r.store.Binary = binary
	s := r.startLinked()
	r.requireCaught(func() {
		s.failWithEveryProcess()
		r.advance(1000)
	})
}

func TestMutantThatAppliesNoEndingAgain(t *testing.T) {
	binary := buildWith(t, "../../lua/reapply.lua", "replay.items(entry, items_at, number)", "local _ = items_at")
	t.Parallel()
	r := newRun(t, standalone)
	r.store.Binary = binary
	r.start().requireCaught(func() {
		f := r.copyData(r.snapshot)
		r.advance(300)
		r.restartFrom(f, nil, func() {})
		r.advance(500)
	})
}

// One build serves for all the keys that make a login or an import safe to repeat. The variable
// WITHOUT names the one that it does without.
func TestMutantWithoutAKeyForRepeats(t *testing.T) {
	binary := buildWithEach(t, map[string][]string{
		"../../internal/store/create.go": {
			"import (\n", "import (\n\t\"os\"\n",
			"type Login struct {", `func without[T any](name string, right, wrong T) T {
					if os.Getenv("WITHOUT") == name { return wrong }
					return right
				}
				type Login struct {`,
			"= login.marker(caller.Realm), salt,", `= without("login-marker", login.marker(caller.Realm), ""), salt,`,
		},
		"../../internal/store/import.go": {
			"= format.ImportKey+digest,", `= without("import-marker", format.ImportKey+digest, ""),`,
			"digest, Claim: claim.Claim(), Created:", `without("alias", digest, string(claim.ID)), Claim: claim.Claim(), Created:`,
		},
		"../../internal/store/replace.go": {`Repeatable: marker != ""`, `Repeatable: without("handover", marker != "", false)`},
	})
	t.Parallel()
	for _, key := range []string{"login-marker", "import-marker", "alias", "handover"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, standalone)
			r.store.Binary = binary
			r.setenv("WITHOUT=" + key)
			r.config.Browsers = false // a browser's login can do without the handover, and would spring the trap below in vain
			proxies := r.interpose()
			r.start().requireCaught(func() {
				if key == "handover" { // only a login that is cut off or overtaken before its last step needs it
					r.killBefore(proxies, "finish")
				}
				r.advance(200)
			})
		})
	}
}
