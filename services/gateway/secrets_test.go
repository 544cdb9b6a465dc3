package gateway

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const testSecret = "0123456789abcdefghijklmnopqrstuv"

func secretsOf(t testing.TB, text, client string) *secrets {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	s, err := newSecrets(path, client)
	require.NoError(t, err)
	return s
}

func TestASecretFileWorksAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	sealed := secretsOf(t, testSecret, "client").seal("purpose", "value")
	utf16 := "\xff\xfe" + strings.Join(strings.Split(testSecret+"\r\n", ""), "\x00") + "\x00"
	for _, text := range []string{testSecret + "\n", "\ufeff" + testSecret + " \r\n\r\n", `"` + testSecret + `"`, "# since May\r" + testSecret, utf16} {
		require.True(t, secretsOf(t, text, "client").open("purpose", sealed, new(string)), "%q", text)
	}
	require.False(t, secretsOf(t, testSecret, "another client").open("purpose", sealed, new(string)))
}

func FuzzSecretFile(f *testing.F) {
	f.Add(testSecret + "\r\n# a comment\n'" + testSecret + "'")
	f.Fuzz(func(t *testing.T, text string) {
		lines, err := parseSecrets(text)
		require.Equal(t, err == nil, len(lines) > 0)
		for _, line := range lines {
			require.GreaterOrEqual(t, len(line), minSecretLength)
			require.Contains(t, text, line)
		}
	})
}

func FuzzSealedValues(f *testing.F) {
	s := secretsOf(f, testSecret, "client")
	f.Add("value", 1, 0)
	f.Add("zzz", 9000, 40)
	f.Fuzz(func(t *testing.T, text string, copies, flipped int) {
		var opened string
		require.False(t, s.open("purpose", text, &opened))
		value := strings.Repeat(strings.ToValidUTF8(text[:min(len(text), 16)], ""), min(max(copies, 0), 10_000))
		sealed := s.seal("purpose", value)
		require.True(t, s.open("purpose", sealed, &opened))
		require.Equal(t, value, opened)
		require.False(t, s.open("another purpose", sealed, &opened))
		damaged := []byte(sealed)
		damaged[max(flipped, 0)%len(damaged)] ^= 1
		require.False(t, s.open("purpose", string(damaged), &opened))
	})
}
