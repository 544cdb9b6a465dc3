//go:build keycloak

// Package keycloak tests `sojourn gateway` against a real Keycloak. Run it with `make test-keycloak`.
// All tests share one Keycloak, and each has its own realm there.
package keycloak

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	// startTimeout is long because Keycloak rebuilds itself and creates its database before it listens.
	startTimeout  = 8 * time.Minute
	adminPassword = "the-password-of-the-administrator"
)

// server is a running Keycloak. It is killed when the test binary ends.
type server struct {
	url, logFile string
	adminToken   string
}

var sharedServer = sync.OnceValues(startServer)

// adminAPI returns a client of /admin/realms, and starts Keycloak on first use.
func adminAPI(t *testing.T) (admin harness.Client, serverURL string) {
	t.Helper()
	s, err := sharedServer()
	require.NoError(t, err)
	return harness.NewClient(t, s.url+"/admin/realms", s.adminToken), s.url
}

func startServer() (*server, error) {
	home, err := unpack()
	if err != nil {
		return nil, err
	}
	port, err := testproc.Port()
	if err != nil {
		return nil, err
	}
	s := &server{url: fmt.Sprint("http://127.0.0.1:", port), logFile: filepath.Join(home, "keycloak.log")}
	log, err := os.Create(s.logFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // Keycloak has its own descriptor

	// A local cache keeps Keycloak from opening a port for a cluster.
	cmd := exec.Command(filepath.Join(home, "bin", "kc.sh"), "start-dev",
		"--http-host=127.0.0.1", fmt.Sprint("--http-port=", port), "--cache=local", "--db=dev-mem")
	cmd.Env = append(os.Environ(), "KC_BOOTSTRAP_ADMIN_USERNAME=admin", "KC_BOOTSTRAP_ADMIN_PASSWORD="+adminPassword,
		"JAVA_OPTS_APPEND=-XX:TieredStopAtLevel=1") // the run is short, so the quick compiler alone is the fastest
	cmd.Stdout, cmd.Stderr = log, log
	process, err := testproc.Start(cmd)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(250 * time.Millisecond) {
		if err = s.signInAdmin(); err == nil {
			return s, s.prolongAdminToken()
		} else if process.Ended() || time.Now().After(deadline) {
			output, _ := os.ReadFile(s.logFile)
			return nil, fmt.Errorf("cannot start Keycloak: %w\n%s", err, output)
		}
	}
}

// unpack makes a new copy of Keycloak, which writes to its own directory as it starts.
func unpack() (home string, err error) {
	archive := os.Getenv("KEYCLOAK_ARCHIVE")
	if archive == "" {
		return "", errors.New("KEYCLOAK_ARCHIVE must name Keycloak's .tar.gz; `make test-keycloak` downloads it")
	}
	if home, err = testproc.Dir(); err != nil {
		return "", err
	}
	if output, err := exec.Command("tar", "-xzf", archive, "-C", home, "--strip-components=1").CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot unpack %s: %w\n%s", archive, err, output)
	}
	return home, nil
}

func (s *server) signInAdmin() error {
	client := http.Client{Timeout: harness.Patience}
	response, err := client.PostForm(s.url+"/realms/master/protocol/openid-connect/token", url.Values{
		"grant_type": {"password"}, "client_id": {"admin-cli"}, "username": {"admin"}, "password": {adminPassword},
	})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the administrator's sign-in got %s", response.Status)
	}
	var answer struct {
		Token string `json:"access_token"`
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	s.adminToken = answer.Token
	return err
}

// prolongAdminToken replaces the administrator's token, which lasts a minute, with one that outlasts the tests.
func (s *server) prolongAdminToken() error {
	request, err := http.NewRequest(http.MethodPut, s.url+"/admin/realms/master", strings.NewReader(`{"accessTokenLifespan": 3600}`))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + s.adminToken}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return fmt.Errorf("changing the master realm got %s", response.Status)
	}
	return s.signInAdmin()
}
