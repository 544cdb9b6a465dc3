package monitoring_test

import "maps"

// series maps a series to its values, one a minute, in promtool's notation.
type series map[string]string

const (
	ours   = `namespace="shop", job="sojourn"`
	theirs = `namespace="blog", job="sojourn"`
	store  = `store_namespace="shop", store="sojourn"`

	ok, unavailable = "sojourn_http_requests_total{" + ours + `, code="200"}`, "sojourn_http_requests_total{" + ours + `, code="503"}`
	lastRun         = "sojourn_janitor_last_run_timestamp_seconds"
	overdue         = "sojourn_schedule_overdue_seconds{" + ours + "}"
	lost            = "sojourn_subscription_lost_events{" + ours + `, subscription="audit"}`
	webhookLost     = "sojourn_webhook_lost_events_total{" + ours + `, webhook="audit"}`
	evicted         = "sojourn_evicted_keys_total{" + ours + "}"
	evictedByInfo   = "sojourn_redis_evicted_keys_total{" + ours + "}"
	mayEvict        = "sojourn_redis_may_evict{" + ours + `, node="redis:6379"}`
	wiped           = "sojourn_redis_lost_partitions_total{" + ours + `, kind="wipe"}`
	rewound         = "sojourn_redis_lost_partitions_total{" + ours + `, kind="rewind"}`
	steppedBack     = "sojourn_redis_clock_steps_total{" + ours + `, direction="back"}`
	steppedForward  = "sojourn_redis_clock_steps_total{" + ours + `, direction="forward"}`
	endedLost       = "sojourn_sessions_ended_total{" + ours + `, reason="lost"}`
	endedUnindexed  = "sojourn_sessions_ended_total{" + ours + `, reason="unindexed"}`
	endedIdle       = "sojourn_sessions_ended_total{" + ours + `, reason="idle"}`
	lateScans       = "sojourn_janitor_late_scans_total{" + ours + "}"
	evicting        = "sojourn_operator_store_evicting{" + store + "}"
	storeReady      = "sojourn_operator_store_ready{" + store + "}"
	policyReady     = "sojourn_operator_policy_ready{" + store + `, policy="admin"}`

	apiA, apiB                  = "sojourn_streams_open{" + ours + `, instance="a"}`, "sojourn_streams_open{" + ours + `, instance="b"}`
	readyA, readyB              = "sojourn_ready{" + ours + `, instance="a"}`, "sojourn_ready{" + ours + `, instance="b"}`
	logins, failedLogins        = "sojourn_http_requests_total{" + ours + `, operation="createSession", code="201"}`, "sojourn_http_requests_total{" + ours + `, operation="createSession", code="503"}`
	subscribedA                 = "sojourn_recovery_subscribed{" + ours + `, instance="a"}`
	connections, maxConnections = "sojourn_connections_open{" + ours + `, listener="api"}`, "sojourn_connections_limit{" + ours + `, listener="api"}`
	keysFileBad                 = "sojourn_api_keys_file_bad{" + ours + "}"
	issuerBad                   = "sojourn_api_issuer_bad{" + ours + `, issuer="https://issuer.example"}`
	tlsFileBad                  = "sojourn_tls_file_bad{" + ours + `, file="certificate"}`
	certificateExpiry           = "sojourn_tls_certificate_expiry_timestamp_seconds{" + ours + "}"
	backlog                     = "sojourn_subscription_backlog_events{" + ours + `, subscription="audit"}`
	logEvents                   = "sojourn_log_events{" + ours + "}"
	posts, failedPosts          = "sojourn_webhook_deliveries_total{" + ours + `, webhook="audit", result="ok"}`, "sojourn_webhook_deliveries_total{" + ours + `, webhook="audit", result="error"}`
	webhookDisabled             = "sojourn_webhook_disabled{" + ours + `, webhook="audit"}`
	setAside                    = "sojourn_webhook_set_aside_events{" + ours + `, webhook="audit"}`
	memoryUsed, memoryLimit     = "sojourn_redis_memory_used_bytes{" + ours + `, node="a"}`, "sojourn_redis_memory_max_bytes{" + ours + `, node="a"}`
	refusedAsFull               = "sojourn_http_store_errors_total{" + ours + `, cause="memory_full"}`
	unanswered                  = "sojourn_http_store_errors_total{" + ours + `, cause="no_answer"}`
	usedRatio                   = "sojourn_operator_store_memory_used_ratio{" + store + "}"
	memoryFull                  = "sojourn_operator_store_memory_full{" + store + "}"
	lastWipe                    = "sojourn_operator_store_last_wipe_timestamp_seconds{" + store + "}"
	mismatched                  = "sojourn_operator_store_mismatched{" + store + "}"
	watched                     = "sojourn_operator_store_watched{" + store + "}"

	gatewayA, gatewayB = "sojourn_gateway_streams_open{" + ours + `, instance="a"}`, "sojourn_gateway_streams_open{" + ours + `, instance="b"}`
	allowedChecks      = "sojourn_gateway_checks_total{" + ours + `, result="allowed"}`
	unavailableChecks  = "sojourn_gateway_checks_total{" + ours + `, result="unavailable"}`
	consoleB           = "sojourn_connections_limit{" + ours + `, instance="b", listener="console"}`
	allowedChecksB     = "sojourn_gateway_checks_total{" + ours + `, instance="b", result="allowed"}`
	unavailableChecksB = "sojourn_gateway_checks_total{" + ours + `, instance="b", result="unavailable"}`
	providerKeysBad    = "sojourn_gateway_issuer_keys_bad{" + ours + "}"
	cookieSecretBad    = "sojourn_gateway_secret_file_bad{" + ours + "}"
)

// redeemed gives the gateway's requests to the provider for one operation, by their result.
func redeemed(operation, ok, refused, failed string) series {
	return redeemedBy("gateway", operation, ok, refused, failed)
}

func redeemedBy(service, operation, ok, refused, failed string) series {
	pod := ours + `, instance="` + service + `"`
	counter := "sojourn_gateway_provider_requests_total{" + pod + `, operation="` + operation + `", result=`
	return series{
		counter + `"ok"}`: ok, counter + `"refused"}`: refused, counter + `"failed"}`: failed,
		"sojourn_connections_limit{" + pod + `, listener="` + service + `"}`: "1536x30",
	}
}

func (s series) with(other series) series {
	maps.Copy(s, other)
	return s
}

// durations gives the histogram of 1,000 requests a minute, of which those in quick took at most 256 ms.
func durations(operation, quick string) series {
	bucket := "sojourn_http_request_duration_seconds_bucket{" + ours + `, operation="` + operation + `", le=`
	return series{bucket + `"0.256"}`: quick, bucket + `"0.512"}`: "0+1000x30", bucket + `"+Inf"}`: "0+1000x30"}
}

// byPartition gives the cases of a counter whose series appear at their first rise.
func byPartition(metric string) struct{ firing, quiet []series } {
	one, other := metric+"{"+ours+`, partition="1"}`, metric+"{"+ours+`, partition="2"}`
	return struct{ firing, quiet []series }{
		firing: []series{{one: "_x16 1x14"}, {one: "1x20 2x9"}, {one: "1x30", other: "_x30 1"}},
		quiet:  []series{{one: "_x15 1x15"}, {one: "1x10 2x19"}, {one: "1x12 stale _x3 1x13"}, {metric + "{" + theirs + "}": "_x20 1x10"}},
	}
}

// Each alert is evaluated at minute 30, on both sides of its threshold and of its duration.
var alertCases = map[string]struct{ firing, quiet []series }{
	"SojournNoAPI": {
		firing: []series{{"sojourn_streams_open{" + theirs + "}": "0x30"}, {apiA: "0x30", readyA: "0x30"}, {apiA: "0x30", readyA: "0x30", readyB: "1x30"}, {gatewayA: "0x30", readyA: "1x30"}},
		quiet:  []series{{apiA: "0x30"}, {apiA: "0x28 stale"}, {apiA: "0x30", readyA: "1x28 0x1"}, {apiA: "0x30", readyA: "0x30", apiB: "0x30", readyB: "1x30"}},
	},
	"SojournOperationFailing": {
		firing: []series{{ok: "0+100000x30", logins: "0+89x30", failedLogins: "0+11x30"}, {failedLogins: "0+1x30"}},
		quiet:  []series{{logins: "0+91x30", failedLogins: "0+9x30"}, {failedLogins: "0x25 1x4"}},
	},
	"SojournSlow": {
		firing: []series{durations("validateSession", "0+989x30"), durations("forwardAuth", "0x30"), durations("createSession", "0x30")},
		quiet:  []series{durations("validateSession", "0+991x30"), durations("validateSession", "0+1000x22 22000x7"), durations("pullEvents", "0x30")},
	},
	"SojournConnectionsNearLimit": {
		firing: []series{{connections: "0x19 91x10", maxConnections: "100x30"}},
		quiet:  []series{{connections: "90x30", maxConnections: "100x30"}, {connections: "0x20 100x9", maxConnections: "100x30"}},
	},
	"SojournKeysFileBad": {
		firing: []series{{keysFileBad: "0x29 1"}},
		quiet:  []series{{keysFileBad: "1x29 0"}},
	},
	"SojournIssuerUnreachable": {
		firing: []series{{issuerBad: "0x14 1x15"}},
		quiet:  []series{{issuerBad: "0x30"}, {issuerBad: "0x15 1x14"}},
	},
	"SojournTLSFileBad": {
		firing: []series{{tlsFileBad: "0x28 1 1"}},
		quiet:  []series{{tlsFileBad: "0x30"}, {tlsFileBad: "0x29 1"}},
	},
	"SojournCertificateExpiring": {
		firing: []series{{certificateExpiry: "604799+60x30"}},
		quiet:  []series{{certificateExpiry: "604800+60x30"}, {certificateExpiry: "9999999x20 86400x9"}},
	},
	"SojournNoGateway": {
		firing: []series{
			{apiA: "0x30", readyA: "1x30"}, {gatewayA: "0x30", readyA: "1x27 0x2"}, {gatewayA: "0x30", readyA: "0x30", apiB: "0x30", readyB: "1x30"},
			{gatewayB: "0x30", consoleB: "1536x30", readyB: "1x30"}, // a console is no gateway
		},
		quiet: []series{{gatewayA: "0x30", readyA: "1x28 0x1"}, {gatewayA: "0x30", readyA: "0x30", gatewayB: "0x30", readyB: "1x30"}, {gatewayA: "0x30", gatewayB: "0x30", consoleB: "1536x30"}},
	},
	"SojournGatewayUnavailable": {
		firing: []series{
			{allowedChecks: "0+989x30", unavailableChecks: "0+11x30"}, {allowedChecks: "0x30", unavailableChecks: "0x24 1+1x5"},
			{allowedChecks: "0+989x30", unavailableChecks: "0+11x30", allowedChecksB: "0+1000x30", consoleB: "1536x30"},
		},
		quiet: []series{
			{allowedChecks: "0+991x30", unavailableChecks: "0+9x30"}, {allowedChecks: "0x30", unavailableChecks: "0x25 1+1x4"}, {allowedChecks: "0x30", unavailableChecks: "0x30"},
			{allowedChecks: "0+100x30", unavailableChecks: "0x30", unavailableChecksB: "0+100x30", consoleB: "1536x30"},
		},
	},
	"SojournProviderFailing": {
		firing: []series{
			redeemed("refresh", "0+49x30", "0x30", "0+51x30"),
			redeemed("code", "0+100x15 1500x14", "0x30", "0x15 100+100x14"), // an outage on a busy site
			redeemed("code", "0+1x30", "0+1000x30", "0+2x30"),               // forged callbacks do not hide failures
			redeemed("refresh", "0x30", "0x30", "0x19 1x10"),                // the only request has failed
			redeemed("refresh", "0x3 1x26", "0x30", "0x10 1x6 2x6 3x5"),     // one user, who clicks every 7 minutes
			// A busy gateway does not hide the failures of the console.
			redeemed("code", "0+100x30", "0x30", "0x30").with(redeemedBy("console", "code", "0x30", "0x30", "0+1x30")),
		},
		quiet: []series{
			redeemed("refresh", "0+51x30", "0x30", "0+49x30"),
			redeemed("code", "0x30", "0+1000x30", "0x30"), // forged callbacks alone
			redeemed("refresh", "0x30", "0x30", "0x20 1x9"),
			redeemed("refresh", "0x18 1x11", "0x30", "0x17 3x12"),             // the only user's next try worked
			redeemed("refresh", "0+100x30", "0x30", "0x17 5000 9000 9999x10"), // a short outage on a busy site
		},
	},
	"SojournProviderUnreachable": {
		firing: []series{{providerKeysBad: "0x19 1x10"}},
		quiet:  []series{{providerKeysBad: "0x30"}, {providerKeysBad: "0x20 1x9"}},
	},
	"SojournCookieSecretFileBad": {
		firing: []series{{cookieSecretBad: "0x28 1 1"}},
		quiet:  []series{{cookieSecretBad: "0x30"}, {cookieSecretBad: "0x29 1"}},
	},
	"SojournBacklogAtRisk": {
		firing: []series{{backlog: "501x30", logEvents: "1000x30"}},
		quiet:  []series{{backlog: "500x30", logEvents: "1000x30"}, {backlog: "0x16 900x13", logEvents: "1000x30"}, {backlog: "0x30", logEvents: "0x30"}},
	},
	"SojournWebhookFailing": {
		firing: []series{{posts: "0+89x30", failedPosts: "0+11x30"}, {failedPosts: "0+2x30"}},
		quiet:  []series{{posts: "0+91x30", failedPosts: "0+9x30"}, {failedPosts: "0x17 2+2x12"}},
	},
	"SojournWebhookDisabled": {
		firing: []series{{webhookDisabled: "0x24 1x5"}},
		quiet:  []series{{webhookDisabled: "0x30"}, {webhookDisabled: "0x25 1x4"}},
	},
	"SojournWebhookEventsSetAside": {
		firing: []series{{setAside: "0x24 1x5"}},
		quiet:  []series{{setAside: "0x30"}, {setAside: "0x25 1x4"}, {setAside: "3x29 0"}},
	},
	"SojournRedisNearlyFull": {
		firing: []series{{memoryUsed: "91x30", memoryLimit: "100x30"}, {usedRatio: "0.91x30"}, {memoryUsed: "91x30", memoryLimit: "100x30", usedRatio: "0.91x30"}},
		quiet:  []series{{memoryUsed: "90x30", memoryLimit: "100x30"}, {memoryUsed: "91x30", memoryLimit: "0x30"}, {usedRatio: "0.9x30"}, {usedRatio: "0x26 1x3"}},
	},
	"SojournRedisFull": {
		firing: []series{{refusedAsFull: "0+1x30"}, {memoryFull: "0x28 1 1"}, {refusedAsFull: "0+1x30", memoryFull: "1x30"}},
		quiet:  []series{{refusedAsFull: "7x30", memoryFull: "0x30"}, {unanswered: "0+1x30"}, {memoryFull: "0x29 1"}},
	},
	"SojournStoreMismatched": {
		firing: []series{{mismatched: "0x19 1x10"}},
		quiet:  []series{{mismatched: "0x30"}, {mismatched: "0x20 1x9"}},
	},
	"SojournNoOperator": {
		firing: []series{{watched: "1x19 stale", storeReady: "1x19 stale"}},
		quiet:  []series{{watched: "1x30"}, {storeReady: "1x30"}, {watched: "1x20 stale"}},
	},
	"SojournUnavailable": {
		firing: []series{{ok: "0+989x30", unavailable: "0+11x30"}, {unavailable: "0+5x30"}},
		quiet:  []series{{ok: "0+991x30", unavailable: "0+9x30"}, {ok: "0+1000x30", unavailable: "0x27 500+500x2"}},
	},
	"SojournNoJanitor": {
		firing: []series{{lastRun + "{" + ours + "}": "-121+60x30"}, {lastRun + "{" + theirs + "}": "0+60x30"}},
		quiet:  []series{{lastRun + "{" + ours + `, pod="a"}`: "-119+60x30", lastRun + "{" + ours + `, pod="stuck"}`: "0x30"}},
	},
	"SojournReapingLate": {
		firing: []series{{overdue: "61x30"}},
		quiet:  []series{{overdue: "60x30"}, {overdue: "0x21 900x8"}},
	},
	"SojournEventsLost": {
		firing: []series{{lost: "0x20 1 0x8"}},
		quiet:  []series{{lost: "0x30"}, {lost: "5x10 0x19"}},
	},
	"SojournWebhookEventsLost": {
		firing: []series{{webhookLost: "0x20 1x9"}},
		quiet:  []series{{webhookLost: "7x30"}},
	},
	"SojournRedisEvicting": {
		firing: []series{{evicted: "0x20 1x9"}, {evicted: "0x30", evictedByInfo: "0x20 1x9"}, {evicted: "0x20 1x9", evictedByInfo: "0x20 1x9"}},
		quiet:  []series{{evicted: "7x30"}, {evictedByInfo: "0x10 7x19"}},
	},
	"SojournRedisLostData": {
		firing: []series{{wiped: "0x20 1x9", rewound: "0x30"}, {wiped: "0x30", rewound: "0x29 1"}, {lastWipe: "0x15 901x14"}, {wiped: "0x20 1x9", lastWipe: "0x20 1260x9"}},
		quiet:  []series{{wiped: "0x30"}, {wiped: "0x10 256x19"}, {lastWipe: "0x30"}, {lastWipe: "0x15 900x14"}},
	},
	"SojournEndingsAppliedAgain": byPartition("sojourn_recovery_repairs_total"),
	"SojournEndingsLost":         byPartition("sojourn_recovery_unnamed_losses_total"),
	"SojournEndingsNotShared": {
		firing: []series{{subscribedA: "1x19 0x10", readyA: "1x30"}},
		quiet:  []series{{subscribedA: "1x30", readyA: "1x30"}, {subscribedA: "1x20 0x9", readyA: "1x30"}, {subscribedA: "0x30", readyA: "0x30", readyB: "1x30"}},
	},
	"SojournRedisClockStepped": {
		firing: []series{{steppedBack: "0x20 1x9"}, {steppedForward: "0x29 1"}},
		quiet:  []series{{steppedBack: "0x30"}, {steppedForward: "0x10 1x19"}},
	},
	"SojournSessionsLost": {
		firing: []series{{endedLost: "0x20 1x9"}, {endedUnindexed: "0x20 1x9"}},
		quiet:  []series{{endedLost: "0x10 7x19"}, {endedLost: "0x30", endedIdle: "0+100x30"}},
	},
	"SojournEndEventsMissed": {
		firing: []series{{lateScans: "0x20 1x9"}},
		quiet:  []series{{lateScans: "0x30"}, {lateScans: "0x10 1x19"}},
	},
	"SojournRedisMayEvict": {
		firing: []series{{evicting: "1x30"}, {mayEvict: "1x30"}, {evicting: "1x30", mayEvict: "1x30"}},
		quiet:  []series{{evicting: "0x30"}, {evicting: "0x16 1x13"}, {mayEvict: "0x30"}, {mayEvict: "0x16 1x13"}},
	},
	"SojournStoreNotReady": {
		firing: []series{{storeReady: "1x23 0x6"}},
		quiet:  []series{{storeReady: "1x30"}, {storeReady: "1x26 0x3"}},
	},
	"SojournPolicyNotReady": {
		firing: []series{{policyReady: "0x30"}},
		quiet:  []series{{policyReady: "1x30"}, {policyReady: "1x16 0x13"}},
	},
}
