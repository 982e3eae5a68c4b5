package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/e2e/stack"
	"github.com/winchcd/winch/internal/controlplane"
)

// pieceSeconds is the length of one CPU profile. A server must be told that
// beforehand, so a measurement has several, which pprof adds up.
const pieceSeconds = 2

// profiler saves profiles of the controllers and the API server. A nil one only runs what it is given.
type profiler struct {
	dir     string
	targets []profiled
	// rowDir is empty outside a row, where nothing is saved. parts counts the row's measurements.
	rowDir string
	parts  int
}

type profiled struct {
	name, origin string
	client       *http.Client
}

func newProfiler(s *stack.Stack, dir string) (*profiler, error) {
	admin, err := rest.HTTPClientFor(s.Config)
	if err != nil {
		return nil, err
	}
	p := &profiler{dir: dir, targets: []profiled{{"kube-apiserver", s.Config.Host, admin}}}
	for _, name := range append([]string{"application-controller", "notification-controller", imageController}, restarted...) {
		if controller := controllerNamed(s, name); controller != nil {
			p.targets = append(p.targets, profiled{name, "http://" + controller.MetricsAddr, http.DefaultClient})
		}
	}
	return p, nil
}

// row gives measure a folder for what it profiles, and saves the heaps that it leaves.
func (p *profiler) row(ctx context.Context, name string, measure func() error) error {
	if p == nil {
		return measure()
	}
	p.rowDir, p.parts = filepath.Join(p.dir, name), 0
	defer func() { p.rowDir = "" }()
	if err := os.MkdirAll(p.dir, 0o750); err != nil {
		return err
	}
	// An earlier run's pieces would be added to this one's.
	if err := os.Mkdir(p.rowDir, 0o750); err != nil {
		return fmt.Errorf("--profiles: %w", err)
	}
	if err := measure(); err != nil {
		return err
	}
	var errs []error
	for _, target := range p.targets {
		// Not after a forced collection, which would lower the peaks of later rows.
		errs = append(errs, target.save(ctx, "heap", filepath.Join(p.rowDir, target.name+".heap.pprof")))
	}
	return errors.Join(errs...)
}

// during saves CPU profiles and CPU seconds for one measurement of a row.
func (p *profiler) during(ctx context.Context, measure func() error) error {
	if p == nil || p.rowDir == "" {
		return measure()
	}
	p.parts++
	dir := filepath.Join(p.rowDir, strconv.Itoa(p.parts))
	if err := os.Mkdir(dir, 0o750); err != nil {
		return err
	}
	measuring, stop := context.WithCancel(ctx)
	var group errgroup.Group
	for _, target := range p.targets {
		group.Go(func() (err error) {
			for piece := 0; err == nil && measuring.Err() == nil; piece++ {
				file := filepath.Join(dir, fmt.Sprintf("%s.cpu.%03d.pprof", target.name, piece))
				err = target.save(ctx, fmt.Sprintf("profile?seconds=%d", pieceSeconds), file)
			}
			return err
		})
	}
	// A server does not say when its profile has begun.
	err := sleep(ctx, 100*time.Millisecond)
	if err == nil {
		err = saveCPUSeconds(filepath.Join(dir, "cpu-seconds.txt"), measure)
	}
	stop()
	return errors.Join(err, group.Wait())
}

func (t profiled) save(ctx context.Context, profile, file string) error {
	content, err := fetch(ctx, t.client, t.origin+"/debug/pprof/"+profile)
	if err != nil {
		return fmt.Errorf("profiling %s: %w", t.name, err)
	}
	return os.WriteFile(file, content, 0o600)
}

func saveCPUSeconds(file string, measure func() error) error {
	before, errBefore := cpuByProgram()
	start := time.Now()
	if err := measure(); err != nil {
		return err
	}
	var table strings.Builder
	fmt.Fprintf(&table, "%8.2f  elapsed\n", time.Since(start).Seconds())
	after, errAfter := cpuByProgram()
	if err := errors.Join(errBefore, errAfter); err != nil {
		fmt.Fprintln(&table, "not measured:", err)
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		fmt.Fprintf(&table, "%8.2f  %s\n", after[name]-before[name], name)
	}
	return os.WriteFile(file, []byte(table.String()), 0o600)
}

// controllerNamed returns nil for one that was not started.
func controllerNamed(s *stack.Stack, name string) *controlplane.Controller {
	pids := s.PIDs(name)
	for _, controller := range s.Controllers {
		if slices.Contains(pids, controller.PID()) {
			return controller
		}
	}
	return nil
}

func fetch(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
