package app

import (
	"log/slog"
	"os"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/services/api"
)

func (p *process) addAPI() error {
	keys, err := auth.NewRing(auth.Config{
		Key: p.API.Key, KeyName: p.API.KeyName, File: p.API.KeysFile, Cluster: auth.InCluster(p.API.ServiceAccountDir),
		Log: slog.Default(), Metrics: p.registry,
	})
	if err != nil {
		return err
	}
	p.keys = keys
	p.background(keys.Watch)
	if p.Janitor == nil {
		p.background(p.store.Log.TrimRegularly)
		paceCollector()
	}

	config := p.API.Server
	config.Store = p.store
	config.Keys = keys
	config.Log = slog.Default()
	config.Metrics = p.registry
	if p.API.AccessLog { // it has its own logger, so that --log-level does not silence it
		config.AccessLog = slog.New(slog.NewJSONHandler(os.Stderr, nil))
	}
	server := api.New(config)
	if err := p.listen("api", p.API.Listen, server); err != nil {
		return err
	}
	p.listeners["api"].OnShutdown = server.StopWaiting

	login, err := api.ParseLoginPage(p.API.LoginURL)
	if err != nil || p.API.ForwardAuthListen == "" {
		return err
	}
	forwardAuth, err := server.ForwardAuth(p.API.ForwardAuthRealm, p.API.CookieName, login)
	if err != nil {
		return err
	}
	keys.WarnIfUnused(session.Caller{Name: "forward auth", Realm: p.API.ForwardAuthRealm})
	return p.listen("forward-auth", p.API.ForwardAuthListen, forwardAuth)
}
