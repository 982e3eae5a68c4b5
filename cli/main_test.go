package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/testenv"
	"github.com/winchcd/winch/manifests"
)

// env has controllers only for objects with realLabel. For the others, tests
// write status themselves, to stage each order of events.
var env *testenv.Env

// sharedLogFiles has the log of each of those controllers, by name.
var sharedLogFiles = map[string]string{}

const (
	realLabel = "controllers: real"
	// asWinch makes the test binary the winch command.
	asWinch = "WINCH_TEST_AS_CLI=1"
)

func TestMain(m *testing.M) {
	template.RunIfWorker()
	if slices.Contains(os.Environ(), asWinch) {
		main()
	}
	// The tests mostly wait, and with one for each core, a few long ones would hold up all the others. -parallel still overrides this.
	if err := flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 8))); err != nil {
		panic(err)
	}
	testenv.Main(m, controlplane.Options{}, func(e *testenv.Env) error {
		env = e
		policy, err := fs.ReadFile(manifests.FS, "common/approvals.yaml")
		if err != nil {
			return err
		}
		if err := e.Apply(context.Background(), policy); err != nil {
			return err
		}
		root, err := controlplane.ProjectRoot()
		if err == nil {
			const name = "notification-controller"
			_, err = e.StartShared(controlplane.ControllerOptions{
				Name: name, Binary: filepath.Join(root, "bin", name), Notification: true,
				Args: []string{"--watch-label-selector=" + strings.Replace(realLabel, ": ", "=", 1)},
			})
		}
		for _, name := range []string{"source-controller", "kustomize-controller", "helm-controller", "image-automation-controller"} {
			var started *controlplane.Controller
			if err == nil {
				started, err = e.StartShared(controlplane.ControllerOptions{
					Name: name, Binary: filepath.Join(root, "bin", name), Storage: name == "source-controller",
					Args: []string{"--watch-label-selector=" + strings.Replace(realLabel, ": ", "=", 1)},
				})
			}
			if err == nil {
				sharedLogFiles[name] = started.LogFile()
			}
		}
		return err
	})
}

// runApplicationController has the Applications of one namespace reconciled until the test ends. That is their
// control namespace, and a source-controller of its own serves it, so its objects need no realLabel.
func runApplicationController(t *testing.T, e *testenv.Env, namespace string, args ...string) *controlplane.Controller {
	t.Helper()
	root, err := controlplane.ProjectRoot()
	check(t, err)
	options := func(name string, args ...string) controlplane.ControllerOptions {
		return controlplane.ControllerOptions{
			Name: name + "-" + namespace, Binary: filepath.Join(root, "bin", name), Namespace: namespace, Storage: name == "source-controller",
			Args: append(args, "--watch-all-namespaces=false", "--min-retry-delay=50ms"),
		}
	}
	e.RunController(t, options("source-controller"))
	return e.RunController(t, options("application-controller", append(args, "--control-namespace="+namespace)...))
}

// command is a run of winch that may still be going.
type command struct {
	t      *testing.T
	args   []string
	done   chan struct{}
	code   int
	stdout bytes.Buffer

	mu     sync.Mutex
	stderr bytes.Buffer
}

// start runs a command line, which is split at spaces, against a cluster.
func start(t *testing.T, kubeconfig, line string) *command {
	return startUntil(t.Context(), t, kubeconfig, line)
}

// startUntil interrupts the command when ctx ends.
func startUntil(ctx context.Context, t *testing.T, kubeconfig, line string) *command {
	c := &command{t: t, args: append(strings.Fields(line), "--kubeconfig="+kubeconfig), done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.code = run(ctx, c.args, nil, &c.stdout, c)
	}()
	return c
}

func (c *command) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stderr.Write(p)
}

func (c *command) progress() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stderr.String()
}

// says waits until stderr holds text.
func (c *command) says(text string) {
	c.t.Helper()
	testenv.Eventually(c.t, func() error {
		ended := false
		select {
		case <-c.done:
			ended = true
		default:
		}
		if strings.Contains(c.progress(), text) {
			return nil
		}
		err := fmt.Errorf("winch %v did not say %q:\n%s", c.args, text, c.progress())
		if ended {
			c.t.Fatal(err)
		}
		return err
	})
}

func (c *command) exits(code int, texts []string) string {
	c.t.Helper()
	<-c.done
	if c.code != code {
		c.t.Fatalf("winch %v: exit code %d, want %d:\n%s%s", c.args, c.code, code, &c.stdout, c.progress())
	}
	for _, text := range texts {
		c.says(text)
	}
	return c.stdout.String()
}

// succeeds and fails wait for the end, check that stderr holds the texts, and return stdout.
func (c *command) succeeds(texts ...string) string { c.t.Helper(); return c.exits(exitSuccess, texts) }

// fails also takes wrong usage and a timeout, if texts name the cause. exits takes one code only.
func (c *command) fails(texts ...string) string {
	c.t.Helper()
	if <-c.done; len(texts) > 0 && (c.code == exitUsage || c.code == exitTimeout) {
		return c.exits(c.code, texts)
	}
	return c.exits(exitFailure, texts)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, out string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(out, text) {
			t.Errorf("want %q in:\n%s", text, out)
		}
	}
}

func lacks(t *testing.T, out string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(out, text) {
			t.Errorf("want no %q in:\n%s", text, out)
		}
	}
}
