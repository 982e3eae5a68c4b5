// Package stack runs all of Winch on this machine, for the demo, the benchmark
// and tests: a control plane, a Git server and the controllers in bin/.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/gitserver"
	"github.com/winchcd/winch/internal/testenv"
)

// controllers run under their names as user names. Each sends its events to the first.
// The last is optional, as in an install.
var controllers = []controlplane.ControllerOptions{
	{Name: "notification-controller", Notification: true},
	{Name: "source-controller", Storage: true},
	{Name: "kustomize-controller"},
	{Name: "helm-controller"},
	{Name: "image-automation-controller"},
	{Name: "application-controller"},
}

// IsController tells whether an audit entry's user is one of Winch's controllers.
func IsController(user string) bool {
	return slices.ContainsFunc(controllers, func(c controlplane.ControllerOptions) bool { return c.Name == user })
}

// Stack is a running cluster and Git server.
type Stack struct {
	*testenv.Env

	Git         *gitserver.Server
	Controllers []*controlplane.Controller
	// Notification is the one of Controllers that takes events and webhooks.
	Notification *controlplane.Controller
	// ControllerEnv is added to the environment of those that are started later.
	ControllerEnv []string
	// BinDir holds the controllers that are started later. The default is the checkout's bin/.
	BinDir string
	// Seen reads the watched kinds without a request. Its objects are shared,
	// and must not be changed.
	Seen client.Reader

	changes     signaller
	stopWatches context.CancelFunc
}

// Start starts the control plane, always with kube-controller-manager and an
// install's admission policy, and the Git server. The caller must Stop them.
func Start(ctx context.Context, opts controlplane.Options) (*Stack, error) {
	opts.ControllerManager = true
	env, err := testenv.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	s := &Stack{Env: env}
	if err = s.watch(ctx); err == nil {
		s.Git, err = gitserver.Start(gitserver.Options{Dir: filepath.Join(env.Dir, "git")})
	}
	if err == nil {
		err = s.enforceApprovals(ctx)
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// StartControllers runs each controller but application-controller from bin/, with args.
func (s *Stack) StartControllers(ctx context.Context, args ...string) error {
	return s.start(ctx, controllers[:len(controllers)-1], args)
}

// StartAllControllers is StartControllers with application-controller, and its control namespace.
func (s *Stack) StartAllControllers(ctx context.Context, args ...string) error {
	if err := s.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: argov1.DefaultControlNamespace}}); err != nil {
		return err
	}
	return s.start(ctx, controllers, args)
}

func (s *Stack) start(ctx context.Context, chosen []controlplane.ControllerOptions, args []string) error {
	root, err := controlplane.ProjectRoot()
	if err != nil {
		return err
	}
	for _, opts := range chosen {
		opts.Binary, opts.Args, opts.Env = filepath.Join(cmp.Or(s.BinDir, filepath.Join(root, "bin")), opts.Name), args, s.ControllerEnv
		if _, err := os.Stat(opts.Binary); err != nil {
			return fmt.Errorf("run `make build` first: %w", err)
		}
		controller, err := s.StartController(ctx, opts)
		if err != nil {
			return err
		}
		s.Controllers = append(s.Controllers, controller)
		if opts.Notification {
			s.Notification = controller
			args = append(slices.Clip(args), "--events-addr=http://"+controller.EventsAddr)
		}
	}
	return nil
}

// PIDs returns the process IDs of the named controllers, which have been started.
func (s *Stack) PIDs(names ...string) (pids []int) {
	for i, controller := range s.Controllers {
		if slices.Contains(names, controllers[i].Name) {
			pids = append(pids, controller.PID())
		}
	}
	return pids
}

// Restart replaces the process of a controller that has been started.
func (s *Stack) Restart(ctx context.Context, name string) error {
	return s.Controller(name).Restart(ctx)
}

// Controller returns one that has been started.
func (s *Stack) Controller(name string) *controlplane.Controller {
	return s.Controllers[slices.IndexFunc(controllers, func(c controlplane.ControllerOptions) bool { return c.Name == name })]
}

// Names lists the controllers that have been started.
func (s *Stack) Names() (names []string) {
	for _, opts := range controllers[:min(len(controllers), len(s.Controllers))] {
		names = append(names, opts.Name)
	}
	return names
}

// Err tells which process has ended, if any has.
func (s *Stack) Err() error {
	errs := []error{s.Env.Err()}
	for _, controller := range s.Controllers {
		errs = append(errs, controller.Err())
	}
	return errors.Join(errs...)
}

// Stop ends every process and removes every file.
func (s *Stack) Stop() {
	s.stopWatches()
	// The senders go first, or they would wait to hand over their last events.
	for _, controller := range slices.Backward(s.Controllers) {
		_ = controller.Stop(3 * time.Second) // Killed, if it takes longer.
	}
	if s.Git != nil {
		_ = s.Git.Close()
	}
	s.Env.Stop()
}
