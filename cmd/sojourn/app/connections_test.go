package app

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/services/api"
)

func TestTheListenersTogetherLeaveDescriptorsForRedis(t *testing.T) {
	t.Parallel()
	alone := &API{Server: api.Config{MaxStreams: 4096}}
	withForwardAuth := &API{Server: alone.Server, ForwardAuthListen: ":8081"}
	for _, c := range []struct {
		config      Config
		descriptors int
		want        connectionLimits
	}{
		{Config{API: withForwardAuth}, 1 << 20, connectionLimits{ops: 256, api: 8192}},
		{Config{API: &API{Server: api.Config{MaxStreams: 20_000}}}, 1 << 20, connectionLimits{ops: 256, api: 24_096}},
		{Config{API: alone}, 1024, connectionLimits{ops: 192, api: 576}},
		{Config{API: withForwardAuth}, 1024, connectionLimits{ops: 192, api: 288}},
		{Config{API: alone}, 64, connectionLimits{ops: 8, api: 24}},
		{Config{API: alone, MaxConnections: 50}, 1024, connectionLimits{ops: 50, api: 50}},
		{Config{API: alone, MaxConnections: 50_000}, 1 << 20, connectionLimits{ops: 256, api: 50_000}},
		{Config{}, 1024, connectionLimits{ops: 192}},
	} {
		got, err := c.config.connectionLimits(c.descriptors)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	_, err := Config{API: withForwardAuth, MaxConnections: 289}.connectionLimits(1024)
	assert.ErrorContains(t, err, "lower it to 288")
}
