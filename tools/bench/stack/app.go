package stack

import (
	"context"
	"path/filepath"
)

// Django is a framework, as Spring and Express are, but it has no peer.
const Django = "django"

// CookieName is the name of the applications' session cookie.
const CookieName = "session"

// StartStockApp starts the adapters' test application for a framework, on the framework's own Redis store.
func StartStockApp(ctx context.Context, framework, redisURL string) (*System, error) {
	return startApp(ctx, framework, "STORE=stock", "STOCK_REDIS_URL="+redisURL)
}

// StartAdaptedApp starts the same application on Sojourn's adapter.
func StartAdaptedApp(ctx context.Context, framework string, sojourn *System) (*System, error) {
	return startApp(ctx, framework, "SOJOURN_URL=http://"+sojourn.Addr, "SOJOURN_API_KEY="+APIKey)
}

func startApp(ctx context.Context, framework string, env ...string) (*System, error) {
	addr, port, err := freeAddr()
	if err != nil {
		return nil, err
	}
	// Without JAVA_OPTS, the script turns the optimising compiler off for a quick start.
	env = append(env, "PORT="+port, "COOKIE_NAME="+CookieName, "JAVA_OPTS=-server",
		"LOGGING_LEVEL_ROOT=warn", "SERVER_TOMCAT_MAXKEEPALIVEREQUESTS=-1", "GUNICORN_CMD_ARGS=--log-level=warning")
	server := &Process{Addr: addr, args: []string{filepath.Join("e2e/adapters/apps", framework, "run")}, env: env}
	s := &System{Name: framework + "-app", Addr: addr, Processes: []*Process{server}}
	return s, s.Start(ctx)
}
