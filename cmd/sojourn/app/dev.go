package app

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/app/demo"
	"github.com/sojourn-sessions/sojourn/internal/redis/devredis"
)

const greeting = `
Sojourn is running. Log in with:

  curl %[1]s/v1/sessions -H 'Authorization: Bearer %[2]s' -d '{"userId": "alice"}'

%[5]s  Docs     %[1]s/docs
  Metrics  http://%[3]s/metrics
%[4]s
`

// runDev prints a key and a Redis URL only if it chose them itself, because the user's own may be secret.
func (p *process) runDev(ctx context.Context) error {
	shownKey, shownRedis := "YOUR_KEY", ""
	p.API.KeyName = "dev"
	if p.API.Key == "" && p.API.KeysFile == "" {
		p.API.Key, shownKey = "dev", "dev"
	}
	if p.Redis.URL == "" {
		redis, err := devredis.Start(ctx, p.Dev.DataDir)
		if err != nil {
			return err
		}
		defer redis.Stop()
		p.Redis.URL = redis.URL
		p.jobs = append(p.jobs, redis.Watch)
		shownRedis = fmt.Sprintf("  Redis    %s, with its data in %s\n", redis.URL, p.Dev.DataDir)
	}
	p.background(func(context.Context) {
		scheme := "http://"
		if p.API.TLS.Cert != "" {
			scheme = "https://"
		}
		var shownConsole string
		if console := p.listeners["console"]; console != nil {
			shownConsole = "  Console  " + scheme + console.Addr() + "\n"
		}
		fmt.Printf(greeting, scheme+p.listeners["api"].Addr(), shownKey, p.listeners["ops"].Addr(), shownRedis, shownConsole)
	})
	if p.Dev.Demo {
		p.background(func(ctx context.Context) { demo.Run(ctx, p.store, slog.Default()) })
	}
	return p.run(ctx)
}
