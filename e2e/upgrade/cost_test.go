//go:build upgrade

package upgrade_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const countedSessions = 1024

var (
	browserClient = harness.Object{
		"ip":        "203.0.113.7",
		"userAgent": "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
	}
	loginAttributes = harness.Object{"csrf": "8f14e45fceea167a5a36dedd4bea2543", "locale": "en-GB", "role": "customer", "tenant": "acme-1"}
	oneChange       = harness.Object{"locale": "fr-FR"}
)

// BenchmarkScripts prints the instructions that Redis spends on each operation, which repeat however busy the machine is.
// The release has neither private sessions nor a browser's operations, so its plain create and patch stand in for them.
func BenchmarkScripts(b *testing.B) {
	before, after := countOperations(b, releasedProgram(b, "sojourn"), true), countOperations(b, harness.Binary(b), false)
	table := "| Thousands of instructions | Release | This build | Ratio |\n|---|--:|--:|--:|\n"
	for i, operation := range []string{"Create a private session", "Validate and slide", "Patch a private session", "Log out", "A browser's login", "A browser's save"} {
		table += fmt.Sprintf("| %s | %.0f | %.0f | %.2f |\n", operation, before[i]/1000, after[i]/1000, after[i]/before[i])
	}
	b.Log("\n" + table)
}

func countOperations(b *testing.B, binary string, isRelease bool) []float64 {
	addr, instructions := startCountedRedis(b)
	store := harness.NewStore(b, &redistest.Server{URL: "redis://" + addr})
	store.Binary, store.Prefix = binary, "sojourn"
	api := store.API()
	defer api.Stop()

	tokens := make([]string, countedSessions) // or a browser's visits
	create := func(i int) {
		body := harness.Object{"userId": fmt.Sprintf("user-%08d", i), "idleTimeoutSeconds": 200, "client": browserClient, "attributes": loginAttributes}
		if !isRelease {
			body["eventAttributes"] = "none"
		}
		tokens[i] = api.Login(body).Token
	}
	patch := func(i int) { api.Patch(tokens[i], oneChange).Want(http.StatusOK) }
	commit := func(i int, item harness.Object) {
		item["nonce"] = rand.Text()
		answer := api.Post("/v1/browser/commit", harness.Object{"items": []any{item}})
		result := harness.Decode[struct{ Results []harness.Object }](answer, http.StatusOK).Results[0]
		require.Equal(b, "saved", result["outcome"])
		tokens[i] = result["visit"].(string)
	}
	logIn := func(i int) {
		commit(i, harness.Object{"intent": "login", "userId": fmt.Sprintf("user-%08d", i), "client": browserClient, "set": loginAttributes})
	}
	save := func(i int) { commit(i, harness.Object{"intent": "save", "visit": tokens[i], "set": oneChange}) }
	logOut := func(i int) { api.Logout(tokens[i]).Want(http.StatusNoContent) }
	if isRelease {
		logIn, save = create, patch
	}
	mean := func(operation func(i int)) float64 {
		instructions()
		for i := range countedSessions {
			operation(i)
		}
		return instructions() / countedSessions
	}

	mean(func(i int) { create(i); patch(i); logOut(i) }) // loads the scripts, and gives every partition a log
	created := mean(create)
	time.Sleep(20 * time.Second) // a validation slides once a tenth of the idle timeout has passed
	return []float64{created, mean(func(i int) { api.Validate(tokens[i]).Want(http.StatusOK) }), mean(patch), mean(logOut), mean(logIn), mean(save)}
}

// countedCalls matches callgrind's record of the calls that parse commands, run scripts and read records. That leaves
// out what a whole pipeline shares: system calls, HELLO and TIME.
var countedCalls = regexp.MustCompile(`cfn=(?:processMultibulkBuffer|evalShaCommand|getCommand)\ncalls=.*\n\S+ (\d+)`)

// startCountedRedis runs Redis under callgrind. The function returns the instructions since its last call.
func startCountedRedis(b *testing.B) (addr string, instructions func() float64) {
	addr, dir := harness.ReserveAddr(b), b.TempDir()
	_, port, _ := net.SplitHostPort(addr)
	process := harness.Start(b, "valgrind", nil, "--tool=callgrind", "--quiet", "--callgrind-out-file="+filepath.Join(dir, "counts"),
		"--compress-strings=no", "--dump-after=echoCommand", redistest.Program(), "--bind", "127.0.0.1", "--port", port, "--dir", dir, "--save", "")
	client := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Minute, DialerRetries: 600})
	b.Cleanup(func() { process.Kill(); _ = client.Close() })
	harness.Await(b, "Redis under callgrind", func() bool { return client.Ping(b.Context()).Err() == nil })

	dumps := 0
	return addr, func() (sum float64) {
		require.NoError(b, client.Echo(b.Context(), "").Err()) // makes callgrind write a file
		dumps++
		dump, err := os.ReadFile(filepath.Join(dir, "counts."+strconv.Itoa(dumps)))
		require.NoError(b, err)
		for function := range strings.SplitSeq(string(dump), "\nfn=") {
			if strings.HasPrefix(function, "call'") { // a script's own commands, which its count holds already
				continue
			}
			for _, match := range countedCalls.FindAllStringSubmatch(function, -1) {
				inclusive, _ := strconv.ParseFloat(match[1], 64) // it is digits
				sum += inclusive
			}
		}
		require.NotZero(b, sum, "this redis-server lacks its symbols")
		return sum
	}
}
