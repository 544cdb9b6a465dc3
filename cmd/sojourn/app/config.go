package app

import (
	"time"

	"github.com/sojourn-sessions/sojourn/internal/keypair"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/services/api"
	"github.com/sojourn-sessions/sojourn/services/console"
	"github.com/sojourn-sessions/sojourn/services/gateway"
	"github.com/sojourn-sessions/sojourn/services/janitor"
)

// Config is everything that can be set for a process that serves. docs/flags.md explains each setting.
type Config struct {
	Command       string // for the log
	LogLevel      string
	OpsListen     string
	Pprof         bool
	ShutdownDelay time.Duration
	// MaxConnections is the limit of each listener. 0 derives it from the limit of open files.
	MaxConnections int
	Redis          redisconn.Options
	Store          store.Config

	// The parts of the process. One that is nil does not run.
	API     *API
	Janitor *janitor.Config
	Gateway *Gateway // with a Console, it guards that
	Console *Console
	Dev     *Dev
}

// API is the settings of the API and of forward auth.
type API struct {
	Server        api.Config // only its limits; Run supplies the store, the keys, the log and the metrics
	Listen        string
	Key, KeysFile string
	KeyName       string // stands for Key in events
	// ServiceAccountDir holds the pod's own token and its cluster's CA.
	ServiceAccountDir string
	TLS               keypair.ServerFiles // of both listeners; empty for plain HTTP
	AccessLog         bool

	ForwardAuthListen    string // empty turns forward auth off
	ForwardAuthRealm     string
	CookieName, LoginURL string
}

// Gateway is the settings of `sojourn gateway`.
type Gateway struct {
	Server gateway.Config
	Listen string
	TLS    keypair.ServerFiles
}

// Console is the settings of the console.
type Console struct {
	Server    console.Config
	ActGroups []string
	// These are for `sojourn dev`, whose console has no sign-in.
	DevListen string
	MayMove   bool // to a free port, if its own is taken
}

// Dev is the settings of `sojourn dev`, which keeps to loopback and supplies a key and a Redis if it is given none.
type Dev struct {
	DataDir    string // of the private Redis
	OpsMayMove bool   // to a free port, if its own is taken: 9090 is also Prometheus's port
	Demo       bool
}
