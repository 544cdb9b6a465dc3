package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/go-logr/logr"
	"github.com/urfave/cli/v3"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/sojourn-sessions/sojourn/internal/keypair"
	"github.com/sojourn-sessions/sojourn/internal/ops"
	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
	"github.com/sojourn-sessions/sojourn/operator/controllers"
)

func run(ctx context.Context, cmd *cli.Command) error {
	if cmd.Args().Present() {
		return fmt.Errorf("unexpected argument %q; see --help", cmd.Args().First())
	}
	if err := cmp.Or(ops.StartLogging(cmd.String("log-level")), keypair.TrustSystemFile()); err != nil {
		return err
	}
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	klog.SetSlogLogger(slog.Default())
	opts, err := managerOptions(cmd)
	if err != nil {
		return err
	}
	cluster, err := config.GetConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no cluster to work on: run in a pod, or set KUBECONFIG")
	}
	if err != nil {
		return err
	}
	mgr, err := manager.New(cluster, opts)
	if err != nil {
		return err
	}
	ready, err := readiness(ctx, mgr.GetCache())
	if err != nil {
		return err
	}
	listener, err := ops.Listen("ops", cmd.String("ops-listen"), ops.Handler(metrics.Registry, ready, false))
	if err != nil {
		return fmt.Errorf("--ops-listen: %w", err)
	}
	timings := controllers.Options{Interval: cmd.Duration("interval"), DeletionTimeout: cmd.Duration("deletion-timeout")}
	if err := controllers.Setup(mgr, timings); err != nil {
		return err
	}

	// The manager starts its own runnables only once the resources are listed, but the probes must answer before that.
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return listener.Serve(ctx, slog.Default()) })
	running.Go(func() error { return mgr.Start(ctx) })
	return running.Wait()
}

// readiness returns the check behind /readyz. A replica, leader or not, is ready once it has listed
// both kinds of resource, so missing permissions stop a rollout.
func readiness(ctx context.Context, resources cache.Cache) (func() error, error) {
	stores, storesErr := resources.GetInformer(ctx, &v1alpha1.SessionStore{})
	policies, policiesErr := resources.GetInformer(ctx, &v1alpha1.SessionPolicy{})
	err := cmp.Or(storesErr, policiesErr)
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster lacks the CRDs that the sojourn-operator chart installs: %w", err)
	}
	return func() error {
		if !stores.HasSynced() || !policies.HasSynced() {
			return errors.New("resources are not listed yet")
		}
		return nil
	}, err
}

func managerOptions(cmd *cli.Command) (manager.Options, error) {
	opts := manager.Options{
		Scheme:                        runtime.NewScheme(),
		Metrics:                       server.Options{BindAddress: "0"}, // off: the ops listener serves them
		Cache:                         cache.Options{DefaultNamespaces: map[string]cache.Config{}},
		LeaderElection:                cmd.String("lease") != "",
		LeaderElectionReleaseOnCancel: true,
	}
	opts.LeaderElectionNamespace, opts.LeaderElectionID, _ = strings.Cut(cmd.String("lease"), "/")
	if opts.LeaderElection && (opts.LeaderElectionNamespace == "" || opts.LeaderElectionID == "") {
		return opts, errors.New("--lease must be NAMESPACE/NAME")
	}
	for _, namespace := range cmd.StringSlice("namespaces") {
		// To the cache an empty name means every namespace.
		if namespace = strings.TrimSpace(namespace); namespace != "" {
			opts.Cache.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return opts, errors.Join(corev1.AddToScheme(opts.Scheme), v1alpha1.AddToScheme(opts.Scheme))
}
