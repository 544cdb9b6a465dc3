package store

import (
	"context"
	"encoding/json"
	"os"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func fixturePath(version int) string { return "testdata/format-" + strconv.Itoa(version) + ".json" }

// fixture is a whole store, and what the release that wrote it read there.
type fixture struct {
	Tokens map[string]string `json:"tokens"`
	View   json.RawMessage   `json:"view"`
	Keys   []storedKey       `json:"keys"`
}

// storedKey is a key in a form that every server version can take, which DUMP's is not.
type storedKey struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	ExpiresAt int64  `json:"expiresAt,omitempty"`
	// Values are the arguments that write it; a stream's entries each have their own.
	Values  []binary   `json:"values,omitempty"`
	Entries [][]binary `json:"entries,omitempty"`
}

// binary is any bytes, written with Go's escapes so that the file can be read and compared.
type binary string

func (b binary) MarshalText() ([]byte, error) {
	quoted := strconv.QuoteToASCII(string(b))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (b *binary) UnmarshalText(text []byte) error {
	unquoted, err := strconv.Unquote(`"` + string(text) + `"`)
	*b = binary(unquoted)
	return err
}

func readFixture(t testing.TB, version int) (f fixture) {
	t.Helper()
	text, err := os.ReadFile(fixturePath(version))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &f))
	return f
}

func (f fixture) save(t testing.TB) {
	t.Helper()
	text, err := json.MarshalIndent(f, "", " ")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(fixturePath(format.Version), append(text, '\n'), 0o600))
}

func flatten(value any) (flat []binary) {
	if text, ok := value.(string); ok {
		return []binary{binary(text)}
	}
	for _, item := range value.([]any) {
		flat = append(flat, flatten(item)...)
	}
	return flat
}

// dump reads every key of a standalone server.
func dump(t testing.TB, server *redistest.Server) (keys []storedKey) {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: server.Nodes()[0].Addr, Protocol: 2}) // all replies are strings and arrays
	defer func() { require.NoError(t, client.Close()) }()
	do := func(args ...any) any {
		value, err := client.Do(t.Context(), args...).Result()
		require.NoError(t, err)
		return value
	}
	for _, name := range server.Keys(t, "*") {
		key := storedKey{Name: name, Type: do("type", name).(string), ExpiresAt: max(do("pexpiretime", name).(int64), 0)}
		switch key.Type {
		case "string":
			key.Values = flatten(do("get", name))
		case "hash":
			key.Values = flatten(do("hgetall", name))
		case "zset":
			key.Values = flatten(do("zrange", name, 0, -1, "withscores"))
			for i := 0; i < len(key.Values); i += 2 {
				key.Values[i], key.Values[i+1] = key.Values[i+1], key.Values[i]
			}
		default:
			for _, entry := range do("xrange", name, "-", "+").([]any) {
				key.Entries = append(key.Entries, flatten(entry))
			}
		}
		keys = append(keys, key)
	}
	return keys
}

func restore(t testing.TB, server *redistest.Server, keys []storedKey) {
	t.Helper()
	for _, key := range keys {
		writes := key.Entries
		if writes == nil {
			writes = [][]binary{key.Values}
		}
		for _, values := range writes {
			args := []any{map[string]string{"string": "set", "hash": "hset", "zset": "zadd", "stream": "xadd"}[key.Type], key.Name}
			for _, value := range values {
				args = append(args, string(value))
			}
			require.NoError(t, server.Client.Do(t.Context(), args...).Err())
		}
		if key.ExpiresAt != 0 {
			require.NoError(t, server.Client.Do(t.Context(), "pexpireat", key.Name, key.ExpiresAt).Err())
		}
	}
}

// forget deletes a store from a shared server, so that a test with a fixed prefix can run again.
func forget(t testing.TB, server *redistest.Server, prefix string) {
	t.Helper()
	for _, key := range server.Keys(t, prefix+":*") {
		require.NoError(t, server.Client.Del(context.Background(), key).Err())
	}
}
