// Package controller runs the reconcilers of the chosen features in one process.
package controller

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/install"
	"github.com/bylaw-dev/bylaw/internal/controller/proof"
)

// Run runs the controller until the context ends, with its log on logs. It returns an error if it
// cannot start. Once it has, it outlasts every fault: when it loses its lease, say because the
// API server was away, it drops all that it knew and stands for election again.
func Run(ctx context.Context, cluster *rest.Config, options Options, logs io.Writer) error {
	logger, err := options.logger(logs)
	if err != nil {
		return err
	}
	log.SetLogger(logger)
	klog.SetLogger(logger)
	if os.Getenv("GOGC") == "" {
		// Most of the heap is caches that live for good, and by default it would grow to twice their size.
		debug.SetGCPercent(50)
	}

	cluster = rest.CopyConfig(cluster)
	cluster.QPS = -1 // The API server's priority and fairness does this better.
	cluster.UserAgent = v1alpha1.ControllerName
	if err := actAsController(ctx, cluster, logger); err != nil {
		return err
	}
	mgr, err := newManager(ctx, cluster, options)
	if err != nil {
		return err
	}
	for {
		if err == nil {
			err = runManager(ctx, mgr)
		}
		if ctx.Err() != nil {
			logger.Info("stopped")
			return nil //nolint:nilerr // An error that a requested stop causes is no failure.
		}
		logger.Error(err, "starting afresh")
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(2*time.Second, 1)):
			mgr, err = newManager(ctx, cluster, options)
		}
	}
}

// actAsController has someone else's credentials impersonate the controller's ServiceAccount. The guards
// let only that through, and it has no more rights than the controller needs.
func actAsController(ctx context.Context, cluster *rest.Config, logger logr.Logger) error {
	user, err := whoAmI(ctx, cluster)
	if err != nil || user == v1alpha1.ControllerUser {
		return err
	}
	cluster.Impersonate = rest.ImpersonationConfig{UserName: v1alpha1.ControllerUser}
	if _, err := whoAmI(ctx, cluster); err != nil {
		return fmt.Errorf("the controller must act as %s, or be run by someone who may impersonate that: %w", v1alpha1.ControllerUser, err)
	}
	logger.Info("impersonating the controller's ServiceAccount", "user", user)
	return nil
}

func whoAmI(ctx context.Context, cluster *rest.Config) (string, error) {
	c, err := client.New(cluster, client.Options{})
	if err != nil {
		return "", err
	}
	var review authenticationv1.SelfSubjectReview
	err = c.Create(ctx, &review)
	return review.Status.UserInfo.Username, err
}

func runManager(ctx context.Context, mgr manager.Manager) error {
	// A manager that fails leaves some of its goroutines to the context.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return mgr.Start(ctx)
}

func newManager(ctx context.Context, cluster *rest.Config, options Options) (manager.Manager, error) {
	if err := options.load(ctx, cluster); err != nil {
		return nil, err
	}
	servers, err := proof.NewServers(cluster, options.APIServers)
	if err != nil {
		return nil, err
	}
	mgr, err := manager.New(cluster, manager.Options{
		Scheme: install.Scheme(),
		Cache:  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Client: client.Options{FieldOwner: v1alpha1.ControllerName},
		// Names are checked across the process, which may have built a manager before.
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},

		LeaderElection:                options.LeaderElection,
		LeaderElectionNamespace:       v1alpha1.SystemNamespace,
		LeaderElectionID:              v1alpha1.ControllerName,
		LeaderElectionReleaseOnCancel: true,

		Metrics:                metricsserver.Options{BindAddress: cmp.Or(options.MetricsAddress, "0")},
		HealthProbeBindAddress: options.HealthAddress,
	})
	if err != nil {
		return nil, err
	}
	if err := addHealthChecks(mgr); err != nil {
		return nil, err
	}
	shared := &shared{Options: options, Servers: servers}
	for _, f := range features {
		if options.Has(f.name) {
			if err := f.setUp(ctx, mgr, shared); err != nil {
				return nil, fmt.Errorf("set up %s: %w", f.name, err)
			}
		}
	}
	mgr.GetLogger().Info("starting", "features", options.Features, "server", cluster.Host)
	return mgr, nil
}

func addHealthChecks(mgr manager.Manager) error {
	if err := mgr.AddHealthzCheck("alive", func(*http.Request) error { return nil }); err != nil {
		return err
	}
	return mgr.AddReadyzCheck("caches", func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), time.Second/2)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return fmt.Errorf("the caches are not full: %w", ctx.Err())
		}
		return nil
	})
}

func (o Options) logger(w io.Writer) (logr.Logger, error) {
	settings := &slog.HandlerOptions{Level: slog.Level(-o.Verbosity)}
	switch o.LogFormat {
	case "json":
		return logr.FromSlogHandler(slog.NewJSONHandler(w, settings)), nil
	case "text":
		return logr.FromSlogHandler(slog.NewTextHandler(w, settings)), nil
	}
	return logr.Logger{}, fmt.Errorf("--log-format is json or text, not %q", o.LogFormat)
}
