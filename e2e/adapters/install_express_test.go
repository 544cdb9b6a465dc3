//go:build adapters

package adapters

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
)

// expressTypes is a TypeScript application that uses the types as docs/express.md says.
const expressTypes = `
import express from "express";
import { sojourn } from "sojourn-express";
declare module "sojourn-express" { interface SessionData { views: number } }
express().use(sojourn({ url: process.env.SOJOURN_URL, apiKey: "key", secret: "old", cookie: { maxAge: 1 } })).get("/", (req) => {
  req.session.views = req.sessionID.length;
  req.sessionStore.destroy(req.sessionID);
  // @ts-expect-error: views is a number
  req.session.views = "many";
});
`

// expressLogin is what the manual leaves to the application: its login, and its check of a one-time code.
const expressLogin = `
app.post("/login", (req, res) => {
  req.session.userId = "ann";
  res.sendStatus(204);
});
function checkCode(req, res, next) { next(); }
`

func TestTheExpressPackageInstallsAndRunsItsManual(t *testing.T) {
	t.Parallel()
	root, err := filepath.Abs("../..")
	require.NoError(t, err)
	page, project := manual.Read(t, filepath.Join(root, "docs/express.md")), t.TempDir()
	run := func(dir string, command ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "npm_config_audit=false", "npm_config_prefer_offline=true")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	write := func(name, text string) string {
		harness.Rewrite(t, filepath.Join(project, name), text)
		return filepath.Join(project, name)
	}

	run(root, "make", "package-express", "VERSION=1.2.3", "DIST="+project)
	// Passport's own examples ask for Express 4.16.
	for _, express := range []string{"~4.16.1", "5"} {
		write("package.json", `{"dependencies": {"express": "`+express+`", "@types/express": "5", "@types/node": "20"}}`)
		run(project, "sh", "-ec", page.Blocks(t, "sh")[0])
	}
	run(project, "node", "--eval", `require("sojourn-express").sojourn({url: "http://127.0.0.1", apiKey: "key", userPath: false}); require("sojourn-express/testing")`)
	tsc := filepath.Join(root, "adapters/express/node_modules/.bin/tsc")
	run(project, tsc, "--noEmit", "--strict", "--skipLibCheck", "--module", "node16", write("types.mts", expressTypes))

	api, addr := startSojourn(t), harness.ReserveAddr(t)
	_, port, _ := strings.Cut(addr, ":")
	env := []string{"PORT=" + port, "SOJOURN_URL=" + api.Base, "SOJOURN_API_KEY=" + firstKey}
	process := harness.Start(t, "node", env, write("app.mjs", strings.Join(append(page.Blocks(t, "js"), expressLogin), "\n")))
	site := harness.NewClient(t, "http://"+addr, "")
	harness.Await(t, "the application", func() bool {
		require.False(t, process.Ended(), "the application ended")
		_, err := site.Try(t.Context(), harness.Request{Path: "/"})
		return err == nil
	})
	send := func(method, path, token string) harness.Response {
		answer, err := site.Try(t.Context(), harness.Request{Method: method, Path: path, Header: map[string]string{"Cookie": "connect.sid=" + token}})
		require.NoError(t, err)
		return answer
	}

	visitor := harness.TokenPattern.FindString(send(http.MethodGet, "/", "").Want(200).Header.Get("Set-Cookie"))
	assert.Equal(t, "views: 2", string(send(http.MethodGet, "/", visitor).Want(200).Body))
	send(http.MethodGet, "/devices", visitor).Want(401)

	var tokens []string
	for range 3 {
		tokens = append(tokens, harness.TokenPattern.FindString(send(http.MethodPost, "/login", "").Want(204).Header.Get("Set-Cookie")))
	}
	tokens[0] = harness.TokenPattern.FindString(send(http.MethodPost, "/verify", tokens[0]).Want(204).Header.Get("Set-Cookie"))
	assert.Contains(t, string(api.Peek(tokens[0]).Want(200).Body), `"authMethods":["otp"]`)
	assert.Len(t, harness.Decode[[]any](send(http.MethodGet, "/devices", tokens[0]), 200), 3)
	send(http.MethodDelete, "/devices/"+api.Peek(tokens[1]).Session().ID, tokens[0]).Want(204)
	for _, path := range []string{"/logout-others", "/logout-everywhere"} {
		assert.JSONEq(t, `{"ended": 1}`, string(send(http.MethodPost, path, tokens[0]).Want(200).Body))
	}
	assert.Empty(t, api.Sessions("ann"))
}

func TestNpmPackBuildsTheExpressPackage(t *testing.T) {
	t.Parallel()
	source, err := filepath.Abs("../../adapters/express")
	require.NoError(t, err)
	// A clone has no dist. The tools are those of this checkout, to save their download.
	script := `cp -R "$0/src" "$0/package.json" "$0/package-lock.json" "$0/tsconfig.json" .
		ln -s "$0/node_modules" .
		npm pack --dry-run --json`
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script, source)
	cmd.Dir = t.TempDir()
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for _, file := range []string{"dist/index.js", "dist/index.d.ts", "dist/testing.js"} {
		assert.Contains(t, string(output), `"path": "`+file+`"`)
	}
}
