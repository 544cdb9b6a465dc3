package auth

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/testing/issuertest"
)

type claims = issuertest.Claims

func startIssuer(t *testing.T) *issuertest.Issuer {
	t.Helper()
	issuer := issuertest.Start()
	t.Cleanup(issuer.Close)
	return issuer
}

func openRing(t *testing.T, entries string, cluster Cluster) (*Ring, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys.yaml")
	require.NoError(t, os.WriteFile(path, []byte(entries), 0o600))
	return NewRing(Config{File: path, Cluster: cluster, Log: slog.New(slog.DiscardHandler)})
}

func shopRing(t *testing.T, issuer *issuertest.Issuer) *Ring {
	t.Helper()
	ring, err := openRing(t, issuer.Entry("shop", "web", Validate)+"- {name: desk, key: a.b.c, scopes: validate}\n", Cluster{})
	require.NoError(t, err)
	return ring
}

func reasonOf(ring *Ring, token string) Reason {
	return ring.Authenticate("Bearer "+token, Validate).Reason
}

// refresh makes the fetch that would otherwise come with time.
func refresh(ring *Ring, url string) error {
	issuer := ring.callers.Load().issuers[url]
	issuer.fetchIf(func() bool { return true })
	return issuer.awaitFetch()
}

func TestEachFaultOfAJWTHasItsReason(t *testing.T) {
	t.Parallel()
	issuer, stranger := startIssuer(t), startIssuer(t)
	ring := shopRing(t, issuer)
	parts := strings.Split(issuer.Token("web"), ".")
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, nil)
	require.NoError(t, err)
	symmetric, err := jwt.Signed(signer).Claims(claims{"iss": issuer.URL, "sub": "web", "aud": "sojourn", "exp": 1 << 32}).Serialize()
	require.NoError(t, err)

	for name, c := range map[string]struct {
		token  string
		reason Reason
		caller string
	}{
		"good":              {issuer.Token("web"), "", "shop"},
		"one audience":      {issuer.Token("web", claims{"aud": "sojourn"}), "", "shop"},
		"several audiences": {issuer.Token("web", claims{"aud": []string{"other", "sojourn"}}), "", "shop"},
		"a key with dots":   {"a.b.c", "", "desk"},
		"expired":           {issuer.Token("web", claims{"exp": time.Now().Unix() - 1}), Expired, "shop"},
		"no expiry":         {issuer.Token("web", claims{"exp": nil}), Malformed, ""},
		"early":             {issuer.Token("web", claims{"nbf": time.Now().Unix() + 600}), NotYetValid, "shop"},
		"other audience":    {issuer.Token("web", claims{"aud": "vault"}), WrongAudience, "shop"},
		"no audience":       {issuer.Token("web", claims{"aud": nil}), WrongAudience, "shop"},
		"other subject":     {issuer.Token("Web"), WrongSubject, ""},
		"other issuer":      {stranger.Token("web"), WrongIssuer, ""},
		"other signer":      {stranger.Token("web", claims{"iss": issuer.URL}), BadSignature, "shop"},
		"no signature":      {parts[0] + "." + parts[1] + ".", BadSignature, "shop"},
		"unsigned":          {base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", Malformed, ""},
		"symmetric":         {symmetric, Malformed, ""},
		"oversized":         {issuer.Token("web", claims{"pad": strings.Repeat("x", maxJWTBytes)}), Malformed, ""},
		"not a JWT":         {"guess", UnknownKey, ""},
		"nothing":           {"", Missing, ""},
	} {
		verdict := ring.Authenticate("Bearer "+c.token, Validate)
		assert.Equal(t, c.reason, verdict.Reason, name)
		assert.Equal(t, c.caller, verdict.Name, name)
		assert.Equal(t, c.reason == "", verdict.Caller != nil, name)
	}
	assert.Equal(t, LacksScope, ring.Authenticate("Bearer "+issuer.Token("web"), Admin).Reason)
	assert.Zero(t, stranger.Requests.Load(), "an issuer that only a token names is never asked")
}

// It is not parallel, because the count of allocations is the whole process's.
func TestAKnownKeyOrJWTIsCheckedWithoutAllocating(t *testing.T) {
	issuer := startIssuer(t)
	ring := shopRing(t, issuer)
	for _, header := range []string{"Bearer a.b.c", "Bearer " + issuer.Token("web")} {
		require.NotNil(t, ring.Authenticate(header, Validate).Caller)
		assert.Zero(t, testing.AllocsPerRun(100, func() { ring.Authenticate(header, Validate) }))
	}
}

func TestForgedTokensCostNeitherTheIssuerNorTheCache(t *testing.T) {
	t.Parallel()
	issuer, forger := startIssuer(t), startIssuer(t)
	ring, good, forged := shopRing(t, issuer), issuer.Token("web"), forger.Token("web", claims{"iss": issuer.URL})
	require.Empty(t, reasonOf(ring, good))
	before, began := issuer.Requests.Load(), time.Now()
	for range 300 {
		require.Equal(t, BadSignature, reasonOf(ring, forged))
	}
	fetches := (issuer.Requests.Load() - before) / 2
	assert.LessOrEqual(t, fetches, 2+int64(time.Since(began)/retryInterval))
	assert.Equal(t, 1, ring.verified.Len())

	ring.verifying <- struct{}{} // as if a flood held it
	assert.Empty(t, reasonOf(ring, good))
}

func TestKeysAreFollowedThroughARotationAndAnOutage(t *testing.T) {
	t.Parallel()
	issuer := startIssuer(t)
	ring, old := shopRing(t, issuer), issuer.Token("web")
	issuer.Rotate()
	rotated := issuer.Token("web")
	require.Eventually(t, func() bool { return reasonOf(ring, rotated) == "" }, 30*time.Second, 10*time.Millisecond)
	assert.Empty(t, reasonOf(ring, old))

	issuer.Down.Store(true)
	require.ErrorIs(t, refresh(ring, issuer.URL), ErrOutage)
	assert.Empty(t, reasonOf(ring, issuer.Token("web")))

	waiting, cancel := ring.WhileAllowed(t.Context(), "Bearer "+old, Validate, "default")
	defer cancel()
	issuer.Down.Store(false)
	issuer.WithdrawOldKeys()
	require.NoError(t, refresh(ring, issuer.URL))
	assert.Equal(t, BadSignature, reasonOf(ring, old))
	assert.Empty(t, reasonOf(ring, rotated))
	<-waiting.Done()
	assert.ErrorIs(t, context.Cause(waiting), ErrWithdrawn)
}

func TestAnIssuerThatIsDownAtTheStartGivesNoVerdict(t *testing.T) {
	t.Parallel()
	issuer := startIssuer(t)
	issuer.Down.Store(true)
	ring, err := openRing(t, issuer.Entry("shop", "web", Validate), Cluster{})
	require.NoError(t, err)
	assert.False(t, ring.Ready())
	assert.Equal(t, IssuerUnavailable, reasonOf(ring, issuer.Token("web")))
	assert.True(t, shopRing(t, issuer).Ready(), "the caller with a key can be served")

	issuer.Down.Store(false)
	require.Eventually(t, func() bool { return refresh(ring, issuer.URL) == nil }, 30*time.Second, 10*time.Millisecond)
	assert.True(t, ring.Ready())
	assert.Empty(t, reasonOf(ring, issuer.Token("web")))
}

func TestABadEntryOrIssuerIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	issuer := startIssuer(t)
	untrusted := httptest.NewTLSServer(issuer)
	defer untrusted.Close()
	entry := issuer.Entry("shop", "web", Validate)
	with := func(url string) string { return strings.Replace(entry, issuer.URL, url, 1) }
	for cause, text := range map[string]string{
		"all needed":    strings.Replace(entry, "audience: sojourn,", "", 1),
		"either key":    strings.Replace(entry, "{", "{key: k, ", 1),
		"earlier entry": entry + entry,
		"exactly":       strings.Replace(entry, "web", "web:*", 1),
		"https://":      with("http://issuer.invalid"),
		"must be a URL": with("issuer.invalid"),
		"a user":        with("https://me:secret@issuer.invalid"),
		"end before":    with(issuer.URL + "/.well-known/openid-configuration"),
		"calls itself":  with(issuer.URL + "/"),
		"answered 404":  with(issuer.URL + "/realm"),
		"SSL_CERT_FILE": with(untrusted.URL),
		"only a pod":    with("https://kubernetes.default.svc"),
	} {
		_, err := openRing(t, text, Cluster{})
		assert.ErrorContains(t, err, cause)
	}
}

// clusterOf returns the cluster as a pod with that token sees it.
func clusterOf(t *testing.T, apiServer *httptest.Server, podToken string) Cluster {
	t.Helper()
	cluster := Cluster{Addr: apiServer.Listener.Addr().String(), Dir: t.TempDir()}
	require.NoError(t, os.WriteFile(filepath.Join(cluster.Dir, "token"), []byte(podToken), 0o600))
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: apiServer.Certificate().Raw})
	require.NoError(t, os.WriteFile(filepath.Join(cluster.Dir, "ca.crt"), authority, 0o600))
	return cluster
}

func TestAClustersKeysAreThoseOfItsAPIServerAndOfDiscovery(t *testing.T) {
	t.Parallel()
	public, internal := startIssuer(t), startIssuer(t)
	var leaks atomic.Int64
	discovery := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		leaks.Add(int64(len(r.Header.Get("Authorization"))))
		public.ServeHTTP(w, r)
	}))
	defer discovery.Close()
	apiServer := httptest.NewTLSServer(internal)
	defer apiServer.Close()
	public.URL, internal.URL = discovery.URL, discovery.URL
	unlisted, listed := public.Token("web"), internal.Token("web")

	public.Down.Store(true)
	ring, err := openRing(t, public.Entry("shop", "web", Validate), clusterOf(t, apiServer, internal.Token("sojourn")))
	require.NoError(t, err)
	require.NoError(t, refresh(ring, public.URL), "a private cluster never reaches discovery")
	assert.Empty(t, reasonOf(ring, listed))

	public.Down.Store(false)
	require.NoError(t, refresh(ring, public.URL))
	for _, source := range []*issuertest.Issuer{public, internal} {
		source.Down.Store(true)
		require.ErrorIs(t, refresh(ring, public.URL), ErrOutage)
		assert.Empty(t, reasonOf(ring, unlisted))
		assert.Empty(t, reasonOf(ring, listed))
		source.Down.Store(false)
	}

	public.Rotate()
	public.WithdrawOldKeys()
	require.NoError(t, refresh(ring, public.URL))
	assert.Equal(t, BadSignature, reasonOf(ring, unlisted))
	assert.Empty(t, reasonOf(ring, listed))
	assert.Zero(t, leaks.Load())
}

func TestAnIssuerThatListsNoKeyHasWithdrawnThemAll(t *testing.T) {
	t.Parallel()
	issuer := startIssuer(t)
	var keys atomic.Pointer[string]
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text := keys.Load(); text != nil && strings.HasSuffix(r.URL.Path, "jwks") {
			_, _ = w.Write([]byte(*text))
		} else {
			issuer.ServeHTTP(w, r)
		}
	}))
	defer front.Close()
	issuer.URL = front.URL
	ring, token := shopRing(t, issuer), issuer.Token("web")

	keys.Store(new(`{"error": "try later"}`))
	require.Error(t, refresh(ring, issuer.URL))
	assert.Empty(t, reasonOf(ring, token))
	keys.Store(new(`{"keys": []}`))
	require.Error(t, refresh(ring, issuer.URL))
	assert.Equal(t, BadSignature, reasonOf(ring, token))
}

func TestThePodsTokenGoesOnlyToItsOwnAPIServer(t *testing.T) {
	t.Parallel()
	const own = "https://kubernetes.default.svc.cluster.local"
	signer, other := startIssuer(t), startIssuer(t)
	signer.URL = own
	podToken := signer.Token("system:serviceaccount:shop:sojourn")

	var leaks atomic.Int64
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			leaks.Add(1)
		}
		other.ServeHTTP(w, r)
	}))
	defer elsewhere.Close()
	other.URL = elsewhere.URL
	var redirects atomic.Bool
	apiServer := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+podToken:
			w.WriteHeader(http.StatusUnauthorized)
		case redirects.Load():
			http.Redirect(w, r, elsewhere.URL+"/openid/v1/jwks", http.StatusFound)
		default:
			signer.ServeHTTP(w, r)
		}
	}))
	defer apiServer.Close()

	cluster := Cluster{Addr: apiServer.Listener.Addr().String(), Dir: t.TempDir()}
	entries := signer.Entry("shop", "web", Validate) + other.Entry("desk", "desk", Validate)
	_, err := openRing(t, entries, cluster)
	require.ErrorContains(t, err, "automountServiceAccountToken")

	cluster = clusterOf(t, apiServer, podToken)
	_, err = openRing(t, strings.Replace(entries, ".cluster.local", "", 1), cluster)
	require.ErrorContains(t, err, own)

	ring, err := openRing(t, entries, cluster)
	require.NoError(t, err)
	assert.Empty(t, reasonOf(ring, signer.Token("web")))
	assert.Empty(t, reasonOf(ring, other.Token("desk")))
	redirects.Store(true)
	require.ErrorContains(t, refresh(ring, own), "redirect")
	assert.Zero(t, leaks.Load())
}
