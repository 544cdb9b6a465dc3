package harness

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Uncompressed is the line of redis.conf without which a text cannot be found in a Snapshot.
const Uncompressed = "rdbcompression no"

// Snapshot has each primary save an RDB file, and returns them all. Unlike any read, it shows the bytes of a stream's deleted entries.
func (s *Store) Snapshot() string {
	s.t.Helper()
	var all strings.Builder
	for _, node := range s.Redis.Primaries(s.t) {
		require.NoError(s.t, node.Client.Save(context.Background()).Err())
		file, err := os.ReadFile(filepath.Join(node.Dir(), "dump.rdb"))
		require.NoError(s.t, err)
		all.Write(file)
	}
	return all.String()
}

// RequireErased fails the test unless every erasure finishes, and a Snapshot comes to lack a text.
func (s *Store) RequireErased(text string) {
	s.t.Helper()
	isMarked := func(state string) bool { return s.Redis.Client.HExists(context.Background(), state, "erasing").Val() }
	Await(s.t, "the erasures to finish", func() bool { return !slices.ContainsFunc(s.Keys("state"), isMarked) })
	Await(s.t, "Redis to drop "+text, func() bool { return !strings.Contains(s.Snapshot(), text) })
	require.NoError(s.t, s.AwaitErased(Patience))
}
