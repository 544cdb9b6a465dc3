package report

import "slices"

type row struct{ key, label string }

// line is one figure of a table.
type line struct {
	figure, label string
	decimals      int
	compared      bool // its ratios follow it
	ranged        bool // its spread follows it
}

// layout says how a scenario's samples become a table. The rows of the samples are its columns.
type layout struct {
	rows  []row
	lines []line
	// With a subject, a ratio is the subject's figure to each other row's. Otherwise it is each row's to the first one's.
	subject string
	// sideways makes the figures the columns, for a scenario with many rows.
	sideways bool
}

var systems = []row{
	{"sojourn", "Sojourn"},
	{"plain", "Go, GET + EXPIRE"},
	{"getex", "Go, GETEX"},
	{"express", "express-session"},
	{"spring", "Spring Data Redis"},
	{"fixed", "Fixed bytes"},
}

func figure(name, label string, decimals int) line { return line{name, label, decimals, false, false} }

func compared(name, label string, decimals int) line { return line{name, label, decimals, true, false} }

func ranged(name, label string, decimals int) line { return line{name, label, decimals, false, true} }

func besidePeers(lines ...line) layout {
	return layout{rows: systems, lines: lines, subject: "sojourn"}
}

var trimmed = figure("trimmed", "Events that the log drops for each 100 that it gains", 0)

func operation(name, title string) []line {
	return []line{
		compared(name+".rate", title+" a second", 0),
		figure(name+".p99", "p99, ms", 2),
		figure(name+".service", "Service CPU each, µs", 1),
		compared(name+".redis", "Redis CPU each, µs", 1),
	}
}

func page(name, title string) []line {
	return []line{figure(name+".rate", title+" a second", 0), figure(name+".p99", "p99, ms", 1), figure(name+".redis", "Redis CPU each, µs", 1)}
}

func application(stock string) layout {
	return layout{
		rows:  []row{{"stock", stock}, {"adapter", "Sojourn's adapter"}},
		lines: slices.Concat(page("validate", "Pages that read,"), page("write", "Pages that write,"), page("login", "Logins"), []line{trimmed}),
	}
}

// Tenfold ends the name of the row of a load that ran with ten times the clients.
const Tenfold = "*10"

func withTenfold(rows ...row) (all []row) {
	for _, w := range rows {
		all = append(all, w, row{w.key + Tenfold, "… ten times as many"})
	}
	return all
}

var heavyLoads = withTenfold(
	row{"polls", "1,000 long polls"},
	row{"most-polls", "4,096 long polls"},
	row{"consumer", "One subscription with a consumer"},
	row{"consumers", "100 subscriptions with a consumer each"},
	row{"patches", "220 patches of 64 KiB a second, to one session"},
	row{"bodies", "1,000 bodies of 128 KiB"},
	row{"large-lists", "200 lists of 64 KiB sessions"},
	row{"long-lists", "500 lists of 1,000 sessions"},
	row{"logins", "100 logins a second of a user with 1,000 sessions"},
	row{"peeks", "200 polls a second with `?touch=false`"},
	row{"revoke-all", "A revoke-all of 1,000 sessions of 64 KiB"},
	row{"lock", "A lock of the same, with a stream open"},
)

var layouts = map[string]layout{
	"spring-app":  application("Spring Session"),
	"express-app": application("connect-redis"),
	"django-app":  application("Django's Redis cache"),
	"validate":    besidePeers(append(operation("validate", "Validations"), figure("validate.writing", "Validations that slide, %", 1))...),
	"touch":       besidePeers(operation("validate", "Validations")...),
	"latency":     besidePeers(compared("validate.p50", "p50, ms", 2)),
	"writes": besidePeers(slices.Concat(operation("create", "Creates"), operation("revoke", "Revocations of 10 sessions"),
		[]line{trimmed})...),
	"life": besidePeers(
		compared("life.redis", "Redis CPU for the whole life, µs", 0),
		figure("create.redis", "The login", 0),
		figure("visits.redis", "The validations", 0),
		figure("patch.redis", "The patch", 0),
		figure("logout.redis", "The logout", 0),
		trimmed),
	"memory": besidePeers(
		figure("bytes", "Bytes per session", 0),
		figure("event", "Bytes of log per `session.created` event", 0),
		figure("counted", "The log's size as the budget counts it, to its memory", 2)),
	"topologies": {
		rows: []row{
			{"standalone", "One node"}, {"cluster", "Cluster of three"}, {"durable", "Replica and AOF"},
			{"redis-tls", "TLS to Redis"}, {"jwt", "TLS and a JWT to the API"},
		},
		lines: slices.Concat(operation("validate", "Validations"), operation("create", "Creates")),
	},
	"failover": {
		rows: []row{{"1", "One connection"}, {"64", "64 connections"}},
		lines: []line{
			figure("create.p50", "Login, p50, ms", 2),
			figure("logout.p50", "Logout, p50, ms", 2),
			ranged("logout.ratio", "… to a login's", 2),
			ranged("resumed", "From a promotion until a login succeeds, s", 2),
		},
	},
	"expiry": besidePeers(
		figure("reaped", "From the first deadline until all are reaped, s", 1),
		figure("calm", "Validation p99 before, ms", 2),
		figure("storm", "Validation p99 meanwhile, ms", 2)),
	"scale": {
		rows: []row{{"small", "Reference store"}, {"large", "Ten times as large"}},
		lines: []line{
			compared("validate.rate", "Validations a second", 0),
			compared("list.rate", "Lists a second", 0),
			compared("create.rate", "Creates a second", 0),
			compared("revoke.rate", "Revocations of 10 sessions a second", 0),
			figure("bytes", "Bytes per session", 0),
			figure("api", "API's peak memory, MiB", 0),
			figure("janitor", "Janitor's peak memory, MiB", 0),
		},
	},
	"faults": besidePeers(
		figure("leak.running", "Leak: keys left by 1,000 sessions that expire while it runs", 0),
		figure("leak.restart", "Leak: keys left by 1,000 sessions that expire while it is down", 0),
		figure("vanish.reads", "Vanishing: validations of a live session that is being patched", 0),
		figure("vanish.missing", "… that answered 404", 0),
		figure("vanish.partial", "… that answered 200 without the user", 0),
		figure("zombies", "Zombies: of 1,000 sessions, those that validate after their logout", 0)),
	"feed": besidePeers(
		figure("puller.p50", "Revocation to a waiting puller, p50, ms", 0),
		figure("puller.p99", "Revocation to a waiting puller, p99, ms", 0),
		figure("stream.p50", "Revocation to an open stream, p50, ms", 0),
		figure("stream.p99", "Revocation to an open stream, p99, ms", 0),
		figure("drain", "Events a second that one puller drains", 0),
		figure("idle.commands", "Idle: Redis commands a second", 0),
		figure("idle.redis", "Idle: Redis CPU, % of a core", 1),
		figure("waiting.commands", "Idle with a puller and a stream waiting: Redis commands a second", 0),
		figure("waiting.redis", "Idle with a puller and a stream waiting: Redis CPU, % of a core", 1)),
	"idle": {
		rows: []row{
			{"256/0", "256 partitions"}, {"256/100", "… with 100 subscriptions"},
			{"4096/0", "4,096 partitions"}, {"4096/100", "… with 100 subscriptions"},
		},
		lines: []line{
			figure("janitor", "Janitor CPU, % of a core", 1),
			figure("redis", "Redis CPU, % of a core", 1),
			figure("reaped", "From a deadline until reaped, s", 1),
		},
		sideways: true,
	},
	"limits": {
		rows:  []row{{"usual", "Usual"}, {"limit", "At the limit"}},
		lines: []line{compared("create.redis", "Redis CPU for a login, µs", 1), compared("poll.redis", "Redis CPU for a poll, µs", 1)},
	},
	"overload": {
		rows: heavyLoads,
		lines: []line{
			figure("errors", "Bystander's errors", 0),
			figure("quiet", "Its quiet p99, ms", 1),
			figure("p99", "Its p99, ms", 1),
			figure("api", "API's peak, MiB", 0),
			figure("served", "Served", 0),
			figure("refused", "Refused", 0),
			figure("refusal", "Refusal's p50, ms", 0),
			figure("unanswered", "No answer", 0),
			figure("output", "Bytes from Redis for each served", 0),
			figure("redis", "Redis CPU, ms", 0),
			figure("longest", "Longest command, ms", 0),
		},
		sideways: true,
	},
}
