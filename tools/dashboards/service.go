package main

import "fmt"

const (
	requests = "sojourn_http_requests_total"
	duration = "sojourn_http_request_duration_seconds"
)

var service = board{"service", "What applications see of Sojourn.", []row{
	{"Requests", []panel{
		{"Rate", "reqps", "Requests by operation.",
			rateBy("operation", requests, scope)},
		{"Answers", "reqps", "Requests by status. A 404 is usually a session that has ended.",
			rateBy("code", requests, scope)},
		{"Errors", "percentunit", "The share of requests that got a 5xx, and of those refused for overload.", []query{
			{"5xx", "(" + rate("", requests, scope+`, code=~"5.."`) + " or vector(0)) / " + rate("", requests, scope)},
			{"overload", rate("", "sojourn_http_shed_total", scope) + " / " + rate("", requests, scope)},
		}},
	}},
	{"Failures", []panel{
		{"503s by operation", "percentunit", "The share of each operation's requests. Logins can all fail while the total looks well.", []query{
			{"{{operation}}", rate("operation", requests, scope+`, code="503"`) + " / " + rate("operation", requests, scope)},
		}},
		{"Redis errors by shard and cause", "reqps", "The 503s that Redis caused. It has no data before the first.", []query{
			{"{{operation}} on {{shard}}: {{cause}}", rate("operation, shard, cause", "sojourn_http_store_errors_total", scope)},
		}},
		{"Overload by cause", "reqps", "The 503s that the API's own limits caused.", []query{
			{"{{class}}: {{cause}}", rate("class, cause", "sojourn_http_shed_by_cause_total", scope)},
		}},
	}},
	{"Callers", []panel{
		{"Requests by credential", "reqps", "key-1 is a caller's first key in the keys file. A key whose line stays at 0 can be removed.", []query{
			{"{{caller}} {{credential}}", rate("caller, credential", "sojourn_api_caller_requests_total", scope)},
		}},
		{"Refused callers", "reqps", "401s and 403s. A credential that matches no entry, past or present, has no caller.", []query{
			{"{{reason}} {{caller}}", rate("caller, reason", "sojourn_api_auth_failures_total", scope) + " > 0"},
		}},
		{"Ready pods by version", "short", "Pods that are scraped but not ready count as 0.", []query{
			{"API {{version}}", readyByVersion("sojourn_streams_open{" + scope + "}")},
			{"janitor {{version}}", readyByVersion("sojourn_janitor_partitions{" + scope + "}")},
			{"gateway {{version}}", readyByVersion(listeners("gateway"))},
			{"console {{version}}", readyByVersion(listeners("console"))},
		}},
	}},
	{"Connections", []panel{
		{"Share of the connection limit", "percentunit", "Of the fullest pod. At 100%, idle connections and those without a key give way.", []query{
			{"{{listener}}", "max by (listener) (sojourn_connections_open{" + scope + "} / sojourn_connections_limit{" + scope + "})"},
		}},
		{"Connections by pod", "short", "Connections are closed as they age, so that a new pod gets its share.", []query{
			{"{{instance}}", "sum by (instance) (sojourn_connections_open{" + scope + `, listener!="ops"})`},
		}},
		{"Closed by the server", "ops", "For their age, or to make room under a limit.", append(
			rateBy("limit", "sojourn_connections_evicted_total", scope),
			query{"age", rate("", "sojourn_connections_aged_total", scope)},
		)},
	}},
	{"Latency", []panel{
		{"Validation", "s", "The hot path: validation, direct or through forward auth.",
			quantiles(duration, scope+`, operation=~"validateSession|forwardAuth"`)},
		{"99th percentile by operation", "s", "Pulls and streams wait on purpose and are left out.",
			tailBy("operation", duration, scope+`, operation!~"pullEvents|streamEvents"`)},
		{"99th percentile by script", "s", "The time Redis takes, as the services see it.",
			tailBy("script", "sojourn_script_duration_seconds", scope)},
	}},
	{"Sessions", []panel{
		{"Live sessions", "short", "As the janitors count them.",
			[]query{{"live", "sum(sojourn_sessions_live{" + scope + "})"}}},
		{"Endings by reason", "ops", "Revoked and expired sessions. The reasons lost and unindexed mean that Redis dropped data.",
			rateBy("reason", "sojourn_sessions_ended_total", scope)},
		{"Open event streams", "short", "Clients of /v1/events/stream.",
			[]query{{"open", "sum(sojourn_streams_open{" + scope + "})"}}},
	}},
	{"Gateway and console", []panel{
		{"Checks", "reqps", "Verdicts on browsers' requests. unavailable is a 503. This row has no data without a gateway or a console.",
			[]query{{"{{listener}} {{result}}", rateByListener("result", "sojourn_gateway_checks_total")}}},
		{"Sign-ins and provider logouts", "ops", "Anyone can cause a stale or failed sign-in, and an invalid logout.", []query{
			{"{{listener}} sign-in {{result}}", rateByListener("result", "sojourn_gateway_sign_ins_total")},
			{"{{listener}} logout {{result}}", rateByListener("result", "sojourn_gateway_backchannel_logouts_total")},
		}},
		{"Requests to the provider", "reqps", "refused is the provider's verdict on one code or token. failed is any other error.", []query{
			{"{{listener}} {{operation}} {{result}}", rateByListener("operation, result", "sojourn_gateway_provider_requests_total")},
		}},
		{"Open streams to upstreams", "short", "WebSockets and other requests that have lasted over a second.",
			[]query{{"open", "sum(sojourn_gateway_streams_open{" + scope + "})"}}},
	}},
}}

// listeners selects one series for each process that has a listener whose name matches a pattern.
func listeners(pattern string) string {
	return fmt.Sprintf("sojourn_connections_limit{%s, listener=~%q}", scope, pattern)
}

// rateByListener is like rate, and keeps the gateway and the console apart, whose counters have the same names.
func rateByListener(by, counter string) string {
	return fmt.Sprintf("sum by (listener, %[1]s) (rate(%[2]s{%[3]s}[$__rate_interval]) * ignoring (listener, %[1]s) group_left (listener) sgn(%[4]s))",
		by, counter, scope, listeners("gateway|console"))
}

// readyByVersion counts the ready processes of one kind, which it knows by a series that only that kind serves.
func readyByVersion(telltale string) string {
	const process = "on (namespace, job, instance)"
	return fmt.Sprintf("sum by (version) (sojourn_ready{%[1]s} * %[2]s group_left (version) sojourn_build_info{%[1]s} and %[2]s %[3]s)",
		scope, process, telltale)
}
