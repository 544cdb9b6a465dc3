package main

var housekeeping = board{"housekeeping", "The janitor, the log, Redis and the operator.", []row{
	{"Reaping", []panel{
		{"Reap delay", "s", "From a session's deadline to its end event.", append(
			quantiles("sojourn_reap_delay_seconds", scope),
			query{"oldest still waiting", "max(sojourn_schedule_overdue_seconds{" + scope + "})"},
		)},
		{"Reaped by path", "ops", "Notifications only shorten the wait. The sweep is the guarantee.",
			rateBy("path", "sojourn_sessions_reaped_total", scope)},
		{"Janitor lag", "short", "Events in the log that no janitor has read yet.",
			[]query{{"events", "sum(sojourn_janitor_lag_events{" + scope + "})"}}},
	}},
	{"Janitor", []panel{
		{"Repairs", "ops", "Drift that the scan mended, and its usual causes.", append(
			rateBy("kind", "sojourn_janitor_repairs_total", scope),
			query{"gaps in the log", rate("", "sojourn_janitor_log_gaps_total", scope)},
			query{"late scans", rate("", "sojourn_janitor_late_scans_total", scope)},
			query{"evicted keys", rate("", "sojourn_evicted_keys_total", scope)},
		)},
		{"Partitions by replica", "short", "Together they should hold every partition once.",
			[]query{{"{{instance}}", "sojourn_janitor_partitions{" + scope + "}"}}},
		{"Webhook deliveries", "ops", "A failed delivery is tried again.",
			[]query{{"{{webhook}} {{result}}", rate("webhook, result", "sojourn_webhook_deliveries_total", scope)}}},
		{"Refused events", "short", "Events that a receiver keeps refusing while it accepts others. They are posted again from time to time.",
			[]query{{"{{webhook}} set aside", "max by (webhook) (sojourn_webhook_set_aside_events{" + scope + "})"}}},
	}},
	{"Log", []panel{
		{"Log size", "bytes", "Kept near --log-budget, and below a quarter of maxmemory.",
			[]query{{"size", "sum(sojourn_log_bytes{" + scope + "})"}}},
		{"Log reach", "s", "The age of the oldest event. A subscriber that is away for longer loses events.",
			[]query{{"reach", "max(sojourn_log_reach_seconds{" + scope + "})"}}},
		{"Subscription backlog", "short", "Events not yet acknowledged, and events dropped before they were read.", []query{
			{"{{subscription}}", "sum by (subscription) (sojourn_subscription_backlog_events{" + scope + "})"},
			{"{{subscription}} lost", "sum by (subscription) (sojourn_subscription_lost_events{" + scope + "})"},
		}},
	}},
	{"Redis", []panel{
		{"Memory", "bytes", "Of each primary that allows INFO. A limit of 0 is none.", []query{
			{"{{node}}", "max by (node) (sojourn_redis_memory_used_bytes{" + scope + "})"},
			{"{{node}} limit", "max by (node) (sojourn_redis_memory_max_bytes{" + scope + "})"},
		}},
		{"Share of the memory limit", "percentunit", "At 100% a primary refuses logins, or evicts. One without a limit is left out.", []query{
			{"{{node}}", "max by (node) (sojourn_redis_memory_used_bytes{" + scope + "} / (sojourn_redis_memory_max_bytes{" + scope + "} > 0))"},
		}},
		{"Lost data", "short", "In the last ten minutes. Evicted keys are those of any application, and need INFO.", []query{
			{"partitions, {{kind}}", "max by (kind) (increase(sojourn_redis_lost_partitions_total{" + scope + "}[10m]))"},
			{"evicted keys", "max(increase(sojourn_redis_evicted_keys_total{" + scope + "}[10m]))"},
		}},
		{"Clock steps", "short", "In the last ten minutes. Sessions and locks end by Redis's clock.",
			[]query{{"{{direction}}", "max by (direction) (increase(sojourn_redis_clock_steps_total{" + scope + "}[10m]))"}}},
	}},
	{"Endings that survive a failover", []panel{
		{"Repaired partitions", "short", "Partitions in which Redis has lost logouts or locks since the running processes started.", []query{
			{"applied again", "count(count by (partition) (sojourn_recovery_repairs_total{" + scope + "}))"},
			{"older sessions ended", "count(count by (partition) (sojourn_recovery_unnamed_losses_total{" + scope + "}))"},
		}},
		{"Remembered endings", "bytes", "What each process could apply again. At 24 MiB it forgets the oldest.",
			[]query{{"{{instance}}", "sojourn_recovery_remembered_bytes{" + scope + "}"}}},
		{"Hears other processes", "bool", "A process that does not remembers only the endings that it made itself.",
			[]query{{"{{instance}}", "sojourn_recovery_subscribed{" + scope + "}"}}},
	}},
	{"Operator", []panel{
		{"Drift repaired", "short", "Repairs in the last ten minutes. They follow restarts, new nodes and flushes.", []query{
			{"{{store}} {{kind}}", "sum by (store, kind) (increase(sojourn_operator_repairs_total{" + operatorScope + "}[10m]))"},
		}},
		{"Redis nodes", "short", "Primaries and replicas, by whether they answered the last check.", []query{
			{"{{store}} {{state}}", "max by (store, state) (sojourn_operator_store_nodes{" + operatorScope + "})"},
		}},
		{"Ready", "bool", "The Ready condition of each resource.", []query{
			{"store {{store}}", "min by (store) (sojourn_operator_store_ready{" + operatorScope + "})"},
			{"policy {{policy}}", "min by (policy) (sojourn_operator_policy_ready{" + operatorScope + "})"},
		}},
	}},
}}
