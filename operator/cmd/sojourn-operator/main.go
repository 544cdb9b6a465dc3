// Command sojourn-operator keeps Redis nodes and session policies as SessionStore and
// SessionPolicy resources describe them.
//
// The setting below lets keypair.TrustSystemFile replace the system's authorities.
//
//go:debug x509usefallbackroots=1
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/sojourn-sessions/sojourn/internal/version"
)

func main() {
	command := &cli.Command{
		Name:    "sojourn-operator",
		Usage:   "Reconcile SessionStore and SessionPolicy resources",
		Version: version.String(),
		Action:  run,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "namespaces", Sources: variable("namespaces"),
				Usage: "serve only these namespaces (default: all)"},
			&cli.StringFlag{Name: "lease", Sources: variable("lease"),
				Usage: "`LEASE`, as NAMESPACE/NAME, through which replicas elect a leader"},
			&cli.DurationFlag{Name: "interval", Sources: variable("interval"), Value: 10 * time.Second, Validator: positive,
				Usage: "time between two checks of a store or a policy"},
			&cli.DurationFlag{Name: "deletion-timeout", Sources: variable("deletion-timeout"), Value: 2 * time.Minute, Validator: positive,
				Usage: "how long a deleted SessionPolicy waits for a Redis that does not answer"},
			&cli.StringFlag{Name: "ops-listen", Sources: variable("ops-listen"), Value: ":9090",
				Usage: "`ADDRESS` of /metrics, /healthz and /readyz"},
			&cli.StringFlag{Name: "log-level", Sources: variable("log-level"), Value: "info",
				Usage: "`LEVEL` of the log: debug, info, warn or error"},
		},
	}
	if err := command.Run(signals.SetupSignalHandler(), os.Args); err != nil {
		fmt.Fprintln(os.Stderr, "sojourn-operator:", err)
		os.Exit(1)
	}
}

func variable(flag string) cli.ValueSourceChain {
	return cli.EnvVars("SOJOURN_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")))
}

func positive(d time.Duration) error {
	if d <= 0 {
		return errors.New("must be longer than zero")
	}
	return nil
}
