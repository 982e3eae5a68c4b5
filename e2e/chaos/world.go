package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"

	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/registryserver"
)

// leanControlPlane saves CPU time, most of which goes to the API server.
var leanControlPlane = controlplane.Options{
	APIServerEnv:   []string{"GOGC=600", "GOMEMLIMIT=1500MiB"},
	APIServerFlags: []string{"--enable-priority-and-fairness=false"},
	ControllerManagerFlags: []string{
		"--controllers=deployment,replicaset,garbagecollector,namespace,serviceaccount",
		"--kube-api-qps=500", "--kube-api-burst=500", // An Application's deletion waits for the garbage collector.
	},
}

// world is Winch, the servers around it, and the model that it is held to.
type world struct {
	*stack.Stack

	fleet   *fleet
	journal journal
	layout  layout

	repo                  *gitserver.Repo
	registry              *registryserver.Server
	gitGate, registryGate gate
	alerts                alertSink
	stops                 []func()

	commit, pushedChart string
	identities          identities
	// searched is how many bytes of each controller's log, and of the alerts, have been found clean.
	searched map[string]int
}

func newWorld(seed uint64) *world {
	return &world{
		fleet: newFleet(seed), journal: journal{start: time.Now(), round: "the start", faults: map[string]int{}},
		identities: identities{}, searched: map[string]int{},
	}
}

// start returns when the cluster first equals Git. The caller must stop the world, even after an error.
func (w *world) start(ctx context.Context, binDir string) (err error) {
	if w.Stack, err = stack.Start(ctx, leanControlPlane); err != nil {
		return err
	}
	w.stops = append(w.stops, w.Stop)
	if err := w.startServers(ctx); err != nil {
		return err
	}
	w.BinDir = binDir
	// A halt at the first report keeps a race from being lost in a later kill.
	w.ControllerEnv = []string{"GORACE=halt_on_error=1"}
	// Debug logs have the most to leak. The default backoff would only make the run longer.
	if err := w.StartAllControllers(ctx, "--log-level=debug", "--max-retry-delay=2s", "--concurrent=4"); err != nil {
		return err
	}
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return err
	}
	w.layout = layout{gitURL: w.repo.URL, chartURL: w.registry.URL(chartName)}
	if w.layout.encrypt, err = encrypter(ctx, w.Dir, identity.Recipient().String()); err != nil {
		return err
	}
	if err := w.push(ctx, "Add the fleet"); err != nil {
		return err
	}
	alertURL, stopAlerts := w.alerts.start()
	w.stops = append(w.stops, stopAlerts)
	if err := errors.Join(
		w.Client.Create(ctx, stack.GitRepository(w.repo, time.Hour)),
		w.Apply(ctx, []byte(w.layout.roots(identity.String(), alertURL))),
	); err != nil {
		return err
	}
	return w.settle(ctx)
}

func (w *world) startServers(ctx context.Context) error {
	git, err := gitserver.Start(gitserver.Options{Middleware: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) { w.gitGate.serve(out, r, next) })
	}})
	if err != nil {
		return err
	}
	w.stops = append(w.stops, func() { _ = git.Close() })
	if w.repo, err = git.NewRepo(repoName); err != nil {
		return err
	}
	if w.registry, err = registryserver.Start(ctx, registryserver.Options{}); err != nil {
		return err
	}
	w.stops = append(w.stops, func() { _ = w.registry.Close() })
	w.registry.Intercept(chartName, w.registryGate.serve)
	return nil
}

// stop ends the controllers first, and then what they talk to.
func (w *world) stop() {
	for _, stop := range w.stops {
		stop()
	}
}

// push commits the fleet as it is now, and tells nobody.
func (w *world) push(ctx context.Context, subject string) error {
	if version := w.fleet.chartVersion(); version != w.pushedChart {
		if _, err := w.registry.Push(ctx, chartName, version, chart(version)); err != nil {
			return err
		}
		w.pushedChart = version
	}
	files, err := w.layout.files(w.fleet)
	if err != nil {
		return err
	}
	w.journal.commits++
	files["serial"] = fmt.Sprintln(w.journal.commits) // Each commit makes a new artifact.
	if err := w.repo.Delete(folders...); err != nil {
		return err
	}
	w.commit, err = w.repo.Publish(subject, files)
	w.journal.note("commit %.7s: %s", w.commit, subject)
	return err
}

// announce does what the Git host's webhook would.
func (w *world) announce(ctx context.Context) error {
	return w.until(ctx, func() error { return errors.Join(w.Announce(ctx, w.repo), w.AnnounceToApplications(ctx, w.repo)) })
}

func (w *world) publish(ctx context.Context, subject string) error {
	if err := w.push(ctx, subject); err != nil {
		return err
	}
	return w.announce(ctx)
}

// keepEvidence saves the logs, the repository and the appliers, which would go with the cluster.
func (w *world) keepEvidence(ctx context.Context) error {
	if w.repo == nil {
		return nil
	}
	dir, err := os.MkdirTemp("", "winch-chaos-")
	if err != nil {
		return err
	}
	errs := []error{os.CopyFS(filepath.Join(dir, repoName+".git"), os.DirFS(w.repo.BareDir))}
	for _, name := range w.Names() {
		errs = append(errs, os.WriteFile(filepath.Join(dir, name+".log"), []byte(w.Controller(name).Logs()), 0o600))
	}
	if got, err := takeSnapshot(ctx, w.Client, w.commit); err == nil { // The API server may be down.
		for id, live := range got.objects {
			if live.text != "" {
				errs = append(errs, os.WriteFile(filepath.Join(dir, filepath.Base(id)+".json"), []byte(live.text), 0o600))
			}
		}
	}
	fmt.Println("The logs, the repository and the appliers are in", dir)
	return errors.Join(errs...)
}
