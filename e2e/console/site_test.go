//go:build signin

// Package console tests `sojourn console` with a real OpenID provider, in Chromium and over plain HTTP.
package console

import (
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

type object = harness.Object

// The staff, by their names at the provider.
const (
	actor      = "ann"
	otherActor = "abe"
	looker     = "lou"
	outsider   = "nat"
)

const (
	staffRealm = "sojourn-console"
	firefox    = "Mozilla/5.0 (X11; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0"
	iPhone     = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.6 Mobile/15E148 Safari/604.1"
)

func TestMain(m *testing.M) { harness.Main(m) }

// TestConsole is one test, so that its parts can share a provider, a Chromium and a site.
func TestConsole(t *testing.T) {
	harness.Binary(t) // Chromium's time is limited, so it does not wait for the build
	s := newSuite(t)
	for _, test := range []func(*suite, *testing.T){
		(*suite).theStoreIsDown, (*suite).aShardIsDown, (*suite).pollingKeepsNoSessionAlive, (*suite).troublesAreNamed,
		(*suite).theOverviewIsLive, (*suite).aUsersPageAndEachAction, (*suite).hostileTextStaysTextAndFitsAPhone,
		(*suite).aDoubleClickActsOnce, (*suite).aLockByKeyboardInTokyo, (*suite).rolesInABrowser,
		(*suite).realmsInABrowser, (*suite).anotherSiteChangesNothing,
		(*suite).parallelRepeatsActOnce, (*suite).staleTabsChangeNothing, (*suite).aRefusedFormKeepsItsNote,
		(*suite).handMadeRequestsAreRefused, (*suite).nothingCrossesARealm, (*suite).aPastedTokenGoesNowhere,
		(*suite).similarIDsAreOnlyHints, (*suite).sessionIDsAreFound, (*suite).theTimelineExplainsEachEnding,
		(*suite).longListsHavePages, (*suite).anErasedUsersDevicesLeaveTheOverview, (*suite).itNeedsASignIn,
		(*suite).anIDThatLooksLikeATokenHidesNobody, (*suite).aLinkCannotClaimAnOutcome,
		(*suite).onlyAUsersOwnSignInIsALogin, (*suite).everyActionLeavesARecordOrSaysWhyNot, (*suite).aBuriedSessionIsShown,
		(*suite).aLateTimeoutKeepsItsTime, (*suite).lostDataIsReported, (*suite).aDemotionTakesEffect,
	} {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
			t.Parallel()
			test(s, t)
		})
	}
}

// suite is what the tests share. They keep apart by taking realms of their own.
type suite struct {
	provider  *provider.Provider
	chromium  chromium.Tab
	addresses chan string // to which the provider may redirect
	realms    chan string // not yet taken

	main    *site
	replica string // the address of a second console of the main site
}

const realmCount = 30

func realmName(i int) string    { return fmt.Sprint("realm-", i) }
func keyOf(realm string) string { return "the-secret-api-key-of-the-realm-" + realm }

func newSuite(t *testing.T) *suite {
	t.Helper()
	s := &suite{addresses: make(chan string, 12), realms: make(chan string, realmCount)}
	var callbacks []string
	for range cap(s.addresses) {
		address := harness.ReserveAddr(t)
		s.addresses <- address
		callbacks = append(callbacks, "http://"+address+"/oauth2/callback")
	}
	s.provider = provider.Start(t, provider.Options{RedirectURIs: callbacks, PostLogoutURIs: callbacks})
	for name, group := range map[string]string{actor: "leads", otherActor: "leads", looker: "support"} {
		s.provider.SetClaims(name, provider.Claims{"groups": []string{"staff", group}})
	}
	// These features draw parts of each window's frame in a process of their own.
	s.chromium = chromium.Start(t, chromedp.Flag("disable-features", "Translate,InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup"))

	var keys strings.Builder
	for i := range realmCount {
		s.realms <- realmName(i)
		fmt.Fprintf(&keys, "- {name: shop%d, realm: %s, key: %s, scopes: [validate, write, read, inspect, revoke, lock, admin, events, import]}\n", i, realmName(i), keyOf(realmName(i)))
	}
	store := harness.NewStore(t, redistest.Shared(t, redistest.Standalone))
	store.Janitor()
	s.main = s.newSite(t, store, store.API("--api-keys-file="+harness.File(t, keys.String())))
	s.replica = s.main.startReplica(t)
	return s
}

// site is a console, and an API on the same store.
type site struct {
	url     string
	store   *harness.Store
	api     harness.API
	console *harness.Process
	flags   []string
}

func (s *suite) signInFlags(t *testing.T, address string) []string {
	return []string{
		"console", "--oidc-issuer-url=" + s.provider.Issuer, "--client-id=" + s.provider.ClientID,
		"--client-secret-file=" + harness.File(t, s.provider.ClientSecret), "--redirect-url=http://" + address + "/oauth2/callback",
		"--cookie-secret-file=" + harness.File(t, "the-cookie-secret-of-the-consoles-tests"),
	}
}

func (s *suite) newSite(t *testing.T, store *harness.Store, api harness.API, flags ...string) *site {
	t.Helper()
	address := <-s.addresses
	flags = slices.Concat(s.signInFlags(t, address), []string{"--look-group=support", "--act-group=leads"}, flags)
	console := store.Start(append(slices.Clone(flags), "--http-address="+address)...)
	console.AwaitReady()
	return &site{url: "http://" + address, store: store, api: api, console: console, flags: flags}
}

// startReplica starts another console. Cookies know no ports, so whoever has signed in at the site is signed in there.
func (s *site) startReplica(t *testing.T, flags ...string) (address string) {
	t.Helper()
	store := harness.NewStore(t, s.store.Redis)
	store.Prefix = s.store.Prefix
	replica := store.Start(slices.Concat(s.flags, flags, []string{"--http-address=" + harness.ReserveAddr(t)})...)
	replica.AwaitReady()
	return replica.URL("console")
}

// realm is the API's client for one realm, and the address of that realm's overview.
type realm struct {
	harness.Client
	t         *testing.T
	name, url string
}

func (s *suite) newRealm(t *testing.T) realm {
	name := <-s.realms
	return realm{s.main.api.For(t).WithKey(keyOf(name)), t, name, s.main.url + "/realms/" + name}
}

func (s *site) defaultRealm(t *testing.T) realm {
	return realm{s.api.For(t), t, "default", s.url + "/realms/default"}
}

// at returns the realm as another console shows it.
func (r realm) at(console string) realm {
	r.url = console + "/realms/" + r.name
	return r
}

func (r realm) userURL(user string) string { return r.url + "/user?id=" + url.QueryEscape(user) }

func (r realm) actionURL(action, user string) string {
	return r.url + "/user/" + action + "?id=" + url.QueryEscape(user)
}

func (r realm) sessionURL(action string, of harness.Grant) string {
	return r.actionURL(action, of.Session.UserID) + "&session=" + of.Session.ID
}

// secret is the value of an attribute of each session that login makes.
const secret = "the-value-of-an-attribute"

func (r realm) login(user string) harness.Grant {
	r.t.Helper()
	return r.Login(object{
		"userId": user, "attributes": object{"card": secret}, "authMethods": []string{"pwd", "otp"},
		"client": object{"ip": "203.0.113.7", "userAgent": firefox},
	})
}

func (r realm) lock(user, reason string) {
	r.t.Helper()
	r.Put(harness.UserPath(user)+"/lock", object{"reason": reason}).Want(http.StatusOK)
}

func (r realm) unlock(user string) {
	r.t.Helper()
	r.Delete(harness.UserPath(user) + "/lock").Want(http.StatusNoContent)
}

func (r realm) isLocked(user string) bool {
	return r.Get(harness.UserPath(user)+"/lock").Status == http.StatusOK
}

func (r realm) isLive(grant harness.Grant) bool { return r.Peek(grant.Token).Status == http.StatusOK }

// deeds lists what the console has done to a user, as "type, operator: note".
func (r realm) deeds(user string) (deeds []string) {
	r.t.Helper()
	for _, event := range r.History(user) {
		if event.Data.Actor == "sojourn console" {
			deeds = append(deeds, fmt.Sprintf("%s, %s: %s", event.Type, event.Data.Operator, event.Data.Note))
		}
	}
	return deeds
}

func (s *suite) itNeedsASignIn(t *testing.T) {
	address := harness.ReserveAddr(t)
	signIn := s.signInFlags(t, address)
	for _, c := range []struct {
		want string
		args []string
	}{
		{"needs a sign-in", []string{"console"}},
		{"needs a sign-in", []string{"console", "--act-group=leads"}},
		{"--look-group", signIn},
		{"--look-group", append(slices.Clone(signIn), "--look-group=")},
		{"--staff-realm", append(slices.Clone(signIn), "--look-group=support", "--staff-realm=default")},
	} {
		store := harness.NewStore(t, s.main.store.Redis)
		require.Contains(t, store.Start(append(c.args, "--http-address="+address)...).Refusal(), c.want, c.args)
	}
}
