//go:build spring

package spring_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/spring"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestAuditCleansUpAfterSpringSession(t *testing.T) {
	redis := redistest.Start(t, redistest.Options{})
	run := func(program string, args ...string) {
		output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	file := filepath.Join(t.TempDir(), "classpath")
	run("mvn", "-B", "-q", "-f", "testdata/pom.xml", "dependency:build-classpath", "-Dmdep.outputFile="+file)
	classPath, err := os.ReadFile(file)
	require.NoError(t, err)
	run("java", "-cp", string(classPath), "testdata/Leaks.java", redis.URL)

	leaks := map[spring.Kind]int{spring.DeadPrincipalMember: 2, spring.DeadExpiration: 1, spring.PartialSession: 1}
	for namespace, want := range map[string]map[spring.Kind]int{"spring:session": leaks, "sorted": leaks, "plain": {}} {
		var report spring.Report
		fixed := application{t: t, redis: redis}.audit(namespace, 0, "--fix", "--json")
		require.NoError(t, json.Unmarshal([]byte(fixed.Output()), &report))
		for _, finding := range report.Findings {
			assert.Equal(t, want[finding.Kind], finding.Removed, "%s in %s", finding.Kind, namespace)
		}
		assert.Equal(t, 1, report.Sessions, namespace)
		assert.Zero(t, report.Unrecognised, namespace)
		assert.Len(t, redis.Keys(t, namespace+":sessions:????????-*"), 1, namespace)
	}
	indexes := redis.Keys(t, "*:index:*:alice")
	assert.Len(t, indexes, 2)
	for _, index := range indexes {
		assert.Len(t, redis.Client.SMembers(t.Context(), index).Val(), 1, index)
	}
}
