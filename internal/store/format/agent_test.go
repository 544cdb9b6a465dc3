package format

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestABrowsersAgentIsStoredInUnderHalfItsLength(t *testing.T) {
	t.Parallel()
	for _, agent := range []string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
		"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile Safari/537.36",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.6 Mobile/15E148 Safari/604.1",
		"Mozilla/5.0 (Macintosh; Intel Mac OS X 10.15; rv:143.0) Gecko/20100101 Firefox/143.0",
	} {
		stored := encodeAgent(agent)
		assert.Less(t, len(stored), len(agent)/2, agent)
		assert.Equal(t, agent, decodeAgent(stored))
		assert.Equal(t, agent, decodeAgent(agent), "as format 1 stored it")
	}
}

func TestBytesThatAreNotUTF8NeverReadBackAsAPhrase(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "é a", decodeAgent(encodeAgent("é \xf9\xc0a")))
}
