//go:build spring

package spring_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
)

// startRepositoryApp starts the application in ./app, which keeps its sessions in a Spring Data Redis repository. It returns its URL.
func startRepositoryApp(t *testing.T, redisURL string) string {
	t.Helper()
	port, err := testproc.Port()
	require.NoError(t, err)
	app := harness.Start(t, "java", nil, "-XX:TieredStopAtLevel=1", "-jar", "app/target/spring-app.jar",
		fmt.Sprint("--server.port=", port), "--spring.data.redis.url="+redisURL)
	url := fmt.Sprint("http://127.0.0.1:", port)
	client := harness.NewClient(t, url, "")
	harness.Await(t, "the Spring application to listen", func() bool {
		require.False(t, app.Ended(), "the Spring application ended:\n%s", app.Output())
		_, err := client.Try(t.Context(), harness.Request{Method: http.MethodGet, Path: "/"})
		return err == nil
	})
	return url
}
