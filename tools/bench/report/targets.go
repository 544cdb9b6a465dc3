package report

import (
	"math"
	"slices"
)

type target struct {
	label    string
	measured rounds
	bound    string // atLeast or atMost
	goal     float64
}

const atLeast, atMost = "≥", "≤"

func (r Results) speedTargets() []target {
	own := func(scenario, figure string) rounds { return r.samples(scenario, "sojourn", figure) }
	versus := func(scenario, figure, peer string) rounds { return r.ratio(scenario, figure, "sojourn", peer) }
	page := func(scenario string) rounds { return r.ratio(scenario, "validate.rate", "adapter", "stock") }
	growth := func(figure string) rounds { return r.ratio("scale", figure, "large", "small") }
	return []target{
		{"A Spring page that reads, to the stock store", page("spring-app"), atLeast, 1.5},
		{"An Express page that reads, to the stock store", page("express-app"), atLeast, 1.2},
		{"A Django page that reads, to the stock store", page("django-app"), atLeast, 0.9},
		{"Redis CPU over a life, to Spring Data Redis", versus("life", "life.redis", "spring"), atMost, 0.4},
		{"Validations, to GET + EXPIRE", versus("validate", "validate.rate", "plain"), atLeast, 2},
		{"Validations, to GETEX", versus("validate", "validate.rate", "getex"), atLeast, 1.3},
		{"Redis CPU for a validation, to GETEX", versus("validate", "validate.redis", "getex"), atMost, 0.7},
		{"Redis CPU when every one slides, to GET + EXPIRE", versus("touch", "validate.redis", "plain"), atMost, 1},
		{"One validation on an idle server, to GET + EXPIRE", versus("latency", "validate.p50", "plain"), atMost, 1},
		{"Validations with TLS and a JWT, to plain", r.ratio("topologies", "validate.rate", "jwt", "standalone"), atLeast, 0.75},
		{"Creates, to Spring Data Redis", versus("writes", "create.rate", "spring"), atLeast, 3},
		{"Revocations of 10 sessions, to Spring Data Redis", versus("writes", "revoke.rate", "spring"), atLeast, 3},
		{"With a replica: a logout's p50, to a login's", r.samples("failover", "1", "logout.ratio"), atMost, 1.5},
		{"… at 64 connections", r.samples("failover", "64", "logout.ratio"), atMost, 1.5},
		{"From a promotion until service, s", r.samples("failover", "1", "resumed"), atMost, 3},
		{"Bytes per session", own("memory", "bytes"), atMost, 793},
		{"Mass expiry: all reaped, s", own("expiry", "reaped"), atMost, 3},
		{"Mass expiry: validation p99, to before", own("expiry", "storm").over(own("expiry", "calm")), atMost, 2},
		{"Revocation to a waiting puller, p99, ms", own("feed", "puller.p99"), atMost, 500},
		{"Revocation to an open stream, p99, ms", own("feed", "stream.p99"), atMost, 500},
		{"Events a second that one puller drains", own("feed", "drain"), atLeast, 20_000},
		{"Ten times the sessions: validations", growth("validate.rate"), atLeast, 0.85},
		{"Ten times the sessions: lists", growth("list.rate"), atLeast, 0.85},
		{"Ten times the sessions: revocations", growth("revoke.rate"), atLeast, 0.85},
		{"Ten times the sessions: bytes per session", growth("bytes"), atMost, 1.15},
	}
}

func (r Results) overloadTargets() []target {
	under := func(row, figure string) rounds { return r.samples("overload", row, figure) }
	targets := []target{
		{"100 idle subscriptions: janitor CPU, % of a core", r.samples("idle", "256/100", "janitor"), atMost, 5},
		{"… at 4,096 partitions: reaped, s", r.samples("idle", "4096/100", "reaped"), atMost, 2},
		{"Redis CPU for a login at the limit, to a usual one", r.ratio("limits", "create.redis", "limit", "usual"), atMost, 3},
		{"4,096 long polls: refused", under("most-polls", "refused"), atMost, 0},
		{"4,096 long polls: no answer", under("most-polls", "unanswered"), atMost, 0},
		{"100 consumers: refused", under("consumers", "refused"), atMost, 0},
		{"100 consumers: Redis's output for a pull, to one's", r.ratio("overload", "output", "consumers", "consumer"), atMost, 2},
	}
	for _, l := range heavyLoads {
		targets = append(targets,
			target{l.key + ": bystander's errors", under(l.key, "errors"), atMost, 0},
			target{l.key + ": bystander's p99, to quiet", under(l.key, "p99").over(under(l.key, "quiet")), atMost, 3},
			target{l.key + ": API's peak, MiB", under(l.key, "api"), atMost, 256})
	}
	return targets
}

// Targets sets each target beside its figure, if that was measured. It is for the terminal; the page holds only measurements.
func (r Results) Targets() string {
	cells := [][]string{{"", "Target", "Measured", "Spread", ""}}
	for _, t := range slices.Concat(r.speedTargets(), r.overloadTargets()) {
		median := t.measured.median()
		if math.IsNaN(median) {
			continue
		}
		verdict := "met"
		if t.bound == atLeast && median < t.goal || t.bound == atMost && median > t.goal {
			verdict = "MISSED"
		}
		cells = append(cells, []string{t.label, t.bound + " " + number(t.goal, 2), number(median, 2), t.measured.spread(2), verdict})
	}
	if len(cells) == 1 {
		return ""
	}
	return markdown(cells)
}
