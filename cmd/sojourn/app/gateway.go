package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/services/gateway"
)

// addGateway names its listener after the command, which may also be the console.
func (p *process) addGateway(ctx context.Context) error {
	server, err := gateway.New(ctx, p.Gateway.Server, p.store, slog.Default(), p.registry)
	if err != nil {
		return err
	}
	p.background(server.Run)
	if p.Console == nil {
		p.background(p.store.Log.TrimRegularly)
	}
	paceCollector()
	if err := p.listen(p.Command, p.Gateway.Listen, server); err != nil {
		return err
	}
	return p.addTLS(p.Gateway.TLS, p.Command)
}

// checkGatewayPolicy stops a gateway that could sign nobody in. While Redis is down, that cannot be known.
func (p *process) checkGatewayPolicy(ctx context.Context) error {
	if _, err := p.store.Catalog.Policy(ctx, p.Gateway.Server.Policy); errors.Is(err, session.ErrUnknownPolicy) {
		return fmt.Errorf("--policy: %w", err)
	}
	return nil
}
