//go:build adapters

// Package adapters runs one black-box suite against a small application in each framework.
// README.md describes those applications.
package adapters

import (
	"slices"
	"sync"
	"testing"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// frameworks names the folders in apps. Each name is also the default namespace of that application's attributes.
var frameworks = []string{"spring", "express", "django", "starlette", "flask", "go"}

// feature is something that only some frameworks have.
type feature []string

func (f feature) isIn(framework string) bool { return f == nil || slices.Contains(f, framework) }

var features = struct {
	stockStore, storedLogin, sessionID, rememberMe, impersonation, socket feature
	// sessionLifetime is a lifetime of one session's own. With lifetimeFromWrite, each write starts the lifetime afresh, and no read does.
	sessionLifetime, lifetimeFromWrite feature
	// cookieRenewal sends a live session's cookie again with any answer, as Flask does for a permanent session.
	cookieRenewal feature
}{
	cookieRenewal:     feature{"flask"},
	lifetimeFromWrite: feature{"django", "starlette", "flask"},
	storedLogin:       feature{"spring", "express", "django", "starlette", "flask"},
	stockStore:        feature{"spring", "express", "django", "starlette", "flask"},
	sessionLifetime:   feature{"spring", "express", "django", "go"},
	sessionID:         feature{"spring", "express", "django"},
	rememberMe:        feature{"spring", "flask"},
	impersonation:     feature{"spring", "express", "django", "go"},
	socket:            feature{"spring", "express", "django", "starlette"},
}

type testCase struct {
	name string
	run  func(*testing.T, scene)
}

var suite = []testCase{
	{"TheStartWarnsOfACutLifetime", theStartWarnsOfACutLifetime},

	{"ReadingMakesNoSession", readingMakesNoSession},
	{"APageCostsOneRead", aPageCostsOneRead},
	{"AWriteSendsOnlyWhatChanged", aWriteSendsOnlyWhatChanged},
	{"ValuesComeBackAsStored", valuesComeBackAsStored},
	{"ParallelWritesKeepEachOther", parallelWritesKeepEachOther},
	{"AStreamedAnswerSetsItsCookie", aStreamedAnswerSetsItsCookie},
	{"AFullSessionCanLogInAndOut", aFullSessionCanLogInAndOut},

	{"AStoredPolicyCutsTheLifetime", aStoredPolicyCutsTheLifetime},
	{"ATimeoutKeepsTheSession", aTimeoutKeepsTheSession},
	{"AShortTimeoutEndsTheSession", aShortTimeoutEndsTheSession},
	{"APassiveRequestKeepsNobodyLoggedIn", aPassiveRequestKeepsNobodyLoggedIn},

	{"ALoginReplacesTheSessionAndKeepsTheCart", aLoginReplacesTheSessionAndKeepsTheCart},
	{"ALoginAsTheSameUserIsANewSession", aLoginAsTheSameUserIsANewSession},
	{"ALoginAsAnotherUserLeavesTheFirstBehind", aLoginAsAnotherUserLeavesTheFirstBehind},
	{"EitherAnswerOfADoubleClickWorks", eitherAnswerOfADoubleClickWorks},
	{"ALoginAfterALogoutIsNotARepeat", aLoginAfterALogoutIsNotARepeat},
	{"ALockOrALimitIsAFailedLogin", aLockOrALimitIsAFailedLogin},
	{"AnAuthenticationOutlastsARevocation", anAuthenticationOutlastsARevocation},

	{"AChangeOfIDChangesNothingElse", aChangeOfIDChangesNothingElse},
	{"OneOfParallelChangesOfIDWins", oneOfParallelChangesOfIDWins},
	{"ASecondFactorOpensForwardAuth", aSecondFactorOpensForwardAuth},
	{"ASecondFactorNeedsALiveLogin", aSecondFactorNeedsALiveLogin},
	{"TwoBrowsersNeverShareASecondFactor", twoBrowsersNeverShareASecondFactor},

	{"ALogoutEndsTheSession", aLogoutEndsTheSession},
	{"AWriteAfterALogoutStartsAVisitor", aWriteAfterALogoutStartsAVisitor},
	{"ALogoutFollowsAChangeOfID", aLogoutFollowsAChangeOfID},
	{"NoLateRequestUndoesALogout", noLateRequestUndoesALogout},
	{"NoLateRequestUndoesALogin", noLateRequestUndoesALogin},
	{"AReplacedCookieIsLeftAlone", aReplacedCookieIsLeftAlone},
	{"DevicesAreListedAndLoggedOut", devicesAreListedAndLoggedOut},

	{"RevokingEitherUserEndsAnImpersonation", revokingEitherUserEndsAnImpersonation},
	{"ARevocationEndsRememberMe", aRevocationEndsRememberMe},
	{"ASocketClosesWhenItsSessionEnds", aSocketClosesWhenItsSessionEnds},

	{"AMalformedCookieIsNoSession", aMalformedCookieIsNoSession},
	{"TheLiveOneOfSeveralCookiesCounts", theLiveOneOfSeveralCookiesCounts},
	{"ALoginEndsEveryCookiesSession", aLoginEndsEveryCookiesSession},
	{"ALogoutEndsEveryCookiesSession", aLogoutEndsEveryCookiesSession},
	{"AnImportedTokenIsACookie", anImportedTokenIsACookie},

	{"NothingCrossesARealm", nothingCrossesARealm},
	{"AnotherApplicationsLoginIsNoLogin", anotherApplicationsLoginIsNoLogin},
	{"AStoredLoginLogsNoVisitorIn", aStoredLoginLogsNoVisitorIn},
	{"ABrokenStoredLoginIsNoLogin", aBrokenStoredLoginIsNoLogin},
	{"OtherApplicationsAttributesAreLeftAlone", otherApplicationsAttributesAreLeftAlone},

	{"NoAttributeHoldsAToken", noAttributeHoldsAToken},
	{"NoEventHoldsAValue", noEventHoldsAValue},
	{"AnAnswerWithACookieIsNotCached", anAnswerWithACookieIsNotCached},

	{"ABadValueFailsWithItsName", aBadValueFailsWithItsName},
	{"AnOutageIsA503ThatKeepsTheCookie", anOutageIsA503ThatKeepsTheCookie},
	{"ACommitSurvivesALostAnswer", aCommitSurvivesALostAnswer},
	{"TheKeyFileMayChange", theKeyFileMayChange},
	{"AMissingSettingStopsTheStart", aMissingSettingStopsTheStart},
}

var sharedLoginSuite = []testCase{
	{"AnotherApplicationsLoginCounts", anotherApplicationsLoginCounts},
	{"NothingCrossesARealm", nothingCrossesARealm},
	{"AStoredLoginLogsNoVisitorIn", aStoredLoginLogsNoVisitorIn},
	{"ABrokenStoredLoginIsNoLogin", aBrokenStoredLoginIsNoLogin},
}

var builtInPolicySuite = []testCase{
	{"TheApplicationsLifetimeCounts", theApplicationsLifetimeCounts},
	{"ALifetimeSetAfterTheLoginCounts", aLifetimeSetAfterTheLoginCounts},
}

// caseNeeds names the cases that only some frameworks can run.
var caseNeeds = map[string]feature{
	"ATimeoutKeepsTheSession":               features.sessionLifetime,
	"AShortTimeoutEndsTheSession":           features.sessionLifetime,
	"ALifetimeSetAfterTheLoginCounts":       features.sessionLifetime,
	"RevokingEitherUserEndsAnImpersonation": features.impersonation,
	"ARevocationEndsRememberMe":             features.rememberMe,
	"ASocketClosesWhenItsSessionEnds":       features.socket,
	"ABrokenStoredLoginIsNoLogin":           features.storedLogin,
}

// TestSuite starts two instances of each application, with different keys of one name, and a lifetime that the policy cuts.
func TestSuite(t *testing.T) {
	t.Parallel()
	for _, framework := range frameworks {
		t.Run(framework, func(t *testing.T) {
			t.Parallel()
			// By default Flask makes every request a write. The comparison with its stock store covers that.
			env := []string{lifetimeSetting(monthSeconds), "FLASK_SESSION_REFRESH_EACH_REQUEST=false"}
			first := startApplication(t, framework, startSojournWithForwardAuth(t), firstKey, env...)
			runCases(t, suite, first, first.startInstance(t, secondKey, append(env, "DJANGO_SERVER=asgi")...))
		})
	}
}

// TestSuiteWithBuiltInPolicy stores no policy, as a new user of Sojourn would.
func TestSuiteWithBuiltInPolicy(t *testing.T) {
	t.Parallel()
	for _, framework := range frameworks {
		t.Run(framework, func(t *testing.T) {
			t.Parallel()
			app := startApplication(t, framework, startSojournWithoutPolicy(t), firstKey, lifetimeSetting(monthSeconds))
			runCases(t, builtInPolicySuite, app)
			if features.stockStore.isIn(framework) {
				t.Run("AgainstStock", func(t *testing.T) { compareWithStock(t, app) })
			}
		})
	}
}

// TestSuiteWithSharedLogin starts one instance of each application, which accepts the logins of the others.
func TestSuiteWithSharedLogin(t *testing.T) {
	t.Parallel()
	api := startSojournWithForwardAuth(t)
	apps := map[string]func() *runningApp{} // each starts when it is first needed, so that -run can leave it out
	for _, framework := range frameworks {
		apps[framework] = sync.OnceValue(func() *runningApp { return startSharingApplication(t, framework, api) })
	}
	t.Run("OneLoginForSeveralApplications", func(t *testing.T) { oneLoginForSeveralApplications(t, api, apps) })
	for _, framework := range frameworks {
		t.Run(framework, func(t *testing.T) { runCases(t, sharedLoginSuite, apps[framework]()) })
	}
}

// runCases runs the cases in turn, since they share the application's proxy.
func runCases(t *testing.T, cases []testCase, instances ...*runningApp) {
	t.Helper()
	for _, instance := range instances {
		instance.awaitReady(t)
	}
	for _, test := range cases {
		if caseNeeds[test.name].isIn(instances[0].framework) {
			t.Run(test.name, func(t *testing.T) { test.run(t, newScene(t, instances)) })
		}
	}
}
