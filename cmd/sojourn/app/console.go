package app

import (
	"log/slog"
	"net/http"

	"github.com/sojourn-sessions/sojourn/services/console"
	"github.com/sojourn-sessions/sojourn/services/gateway"
)

// addConsole has the gateway guard the console, or else opens the listener of `sojourn dev`. Call it before addGateway.
func (p *process) addConsole(isRedisFull func() bool) error {
	config := p.Console.Server
	config.IsRedisFull = isRedisFull
	pages := console.New(config, p.store, slog.Default())
	p.background(pages.Run)
	if p.Dev != nil {
		return p.listenOrMove("console", p.Console.DevListen, p.Console.MayMove, pages.WithoutSignIn("developer"))
	}
	p.Gateway.Server.Application = &gateway.Application{
		IsPassive: console.IsRefresh,
		Serve: func(w http.ResponseWriter, r *http.Request, user gateway.User) {
			pages.Serve(w, r, console.Staff{Name: user.Name, MayAct: user.IsInOneOf(p.Console.ActGroups), SignIn: string(user.SessionID), CanSignOut: true})
		},
	}
	return pages.TrustOrigin(p.Gateway.Server.Site.Origin())
}
