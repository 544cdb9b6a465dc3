package keypair

import (
	"crypto/x509"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestARenewalCountsOnceBothFilesAreWritten(t *testing.T) {
	t.Parallel()
	old, next := redistest.SelfSigned(t, redistest.Naming("old")), redistest.SelfSigned(t, redistest.Naming("next"))
	files, err := Open(old.CertFile, old.KeyFile)
	require.NoError(t, err)

	require.NoError(t, os.Rename(next.CertFile, old.CertFile))
	assert.Equal(t, []string{"old"}, files.Current().Leaf.DNSNames)
	require.NoError(t, os.Remove(old.KeyFile))
	assert.Equal(t, []string{"old"}, files.Current().Leaf.DNSNames)
	require.NoError(t, os.Rename(next.KeyFile, old.KeyFile))
	assert.Equal(t, []string{"next"}, files.Current().Leaf.DNSNames)
}

func TestOneFileFromWindowsMayHoldBoth(t *testing.T) {
	t.Parallel()
	c := redistest.SelfSigned(t, redistest.Naming("both"))
	require.NoError(t, os.WriteFile(c.CertFile, []byte("\ufeff"+strings.ReplaceAll(c.Key+c.Cert, "\n", "\r\n")), 0o600))
	files, err := Open(c.CertFile, c.CertFile)
	require.NoError(t, err)
	assert.Equal(t, []string{"both"}, files.Current().Leaf.DNSNames)
}

func TestWhatIsNoPairIsNamed(t *testing.T) {
	t.Parallel()
	a, b := redistest.SelfSigned(t, redistest.Naming("a")), redistest.SelfSigned(t, redistest.Naming("b"))
	for cause, texts := range map[string][2]string{
		"does not match": {a.Cert, b.Key},
		"switched":       {a.Key, a.Cert},
		"passphrase":     {a.Cert, strings.ReplaceAll(a.Key, "PRIVATE", "ENCRYPTED PRIVATE")[:40]},
		"any PEM data":   {"", a.Key},
	} {
		_, err := Parse([]byte(texts[0]), []byte(texts[1]))
		assert.ErrorContains(t, err, cause)
	}
}

func TestACertificateOutsideItsDatesDoesNotReplaceAValidOne(t *testing.T) {
	t.Parallel()
	old := redistest.SelfSigned(t, redistest.Naming("old"))
	file := old.CertFile
	write := func(text string) { require.NoError(t, os.WriteFile(file, []byte(text), 0o600)) }
	endingIn := func(d time.Duration) redistest.Certificate { // it lasts 25 hours
		return redistest.SelfSigned(t, x509.Certificate{NotAfter: time.Now().Add(d)})
	}
	write(old.Cert + old.Key)
	files, err := Open(file, file)
	require.NoError(t, err)

	expired, early, valid := endingIn(-time.Hour), endingIn(48*time.Hour), endingIn(time.Hour)
	for _, text := range []string{expired.Cert + expired.Key, early.Cert + early.Key, valid.Cert + early.Cert + valid.Key} {
		write(text)
		assert.Equal(t, old.Pair.Certificate, files.Current().Certificate)
	}
	soon := endingIn(25*time.Hour + 2*time.Second)
	write(soon.Cert + soon.Key)
	require.Eventually(t, func() bool { return files.Current().Leaf.Equal(soon.Pair.Leaf) }, time.Minute, 50*time.Millisecond)
	assert.False(t, time.Now().Before(soon.Pair.Leaf.NotBefore))
}

func TestJoinedFilesAreReadWholeOrRefused(t *testing.T) {
	t.Parallel()
	a, b := redistest.SelfSigned(t, redistest.Naming("a")), redistest.SelfSigned(t, redistest.Naming("b"))
	both := x509.NewCertPool()
	both.AddCert(a.Pair.Leaf)
	both.AddCert(b.Pair.Leaf)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(a.Cert)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"byte order marks": "\ufeff" + a.Cert + "\ufeff" + b.Cert,
		"no line break":    strings.TrimSpace(a.Cert) + b.Cert,
		"UTF-16 and UTF-8": utf16 + b.Cert,
		"CRLF and CR":      strings.ReplaceAll(a.Cert, "\n", "\r\n") + strings.ReplaceAll(b.Cert, "\n", "\r"),
		"indented":         a.Cert + strings.ReplaceAll("\n"+b.Cert, "\n", " \n    "),
		"text and a key":   "Főtanúsítvány\n-------\n" + a.Cert + a.Key + "subject=CN = BACK-END\n" + b.Cert,
		"one commented":    a.Cert + b.Cert + strings.ReplaceAll("\n"+redistest.SelfSigned(t, redistest.Naming("c")).Cert, "\n", "\n# "),
	} {
		pool, err := ParseAuthorities([]byte(text))
		require.NoError(t, err, name)
		assert.True(t, both.Equal(pool), name)
		pair, err := Parse([]byte(text), []byte("\ufeff"+a.Key))
		require.NoError(t, err, name)
		assert.Len(t, pair.Certificate, 2, name)
	}

	lines := strings.SplitAfter(b.Cert, "\n")
	for name, second := range map[string]string{
		"cut short":      b.Cert[:200],
		"no first line":  strings.Join(lines[1:], ""),
		"a line missing": lines[0] + strings.Join(lines[2:], ""),
		"not base64":     strings.Replace(b.Cert, "\nM", "\n!", 1),
		"long dashes":    strings.ReplaceAll(b.Cert, "-----", "—–"),
	} {
		for _, text := range []string{a.Cert + second, a.Cert + second + "\n" + a.Cert} {
			_, err := ParseAuthorities([]byte(text))
			require.ErrorContains(t, err, "damaged", name)
			_, err = Parse([]byte(text), []byte(a.Key))
			require.ErrorContains(t, err, "damaged", name)
		}
	}
}
