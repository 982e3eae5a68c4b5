package main

import (
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/testenv"
)

// await returns an Application once check accepts it.
func (f *fixture) await(short string, check func(*application) error) *application {
	f.Helper()
	var app *application
	testenv.Eventually(f.T, func() error {
		app = &application{}
		if err := env.Client.Get(f.Context(), client.ObjectKey{Namespace: f.control.NS, Name: f.name(short)}, app); err != nil {
			return err
		}
		if err := check(app); err != nil {
			status, _ := yaml.Marshal(app.Status)
			return fmt.Errorf("Application %s: %w\n%s", app.Name, err, status)
		}
		return nil
	})
	return app
}

// synced waits until the present spec is synced at a revision.
func (f *fixture) synced(short, revision string) *application {
	f.Helper()
	return f.await(short, func(app *application) error {
		return testenv.Want(lifecycle.IsReady(app) && compared(app, "Synced", revision), "Synced at %s", revision)
	})
}

func (f *fixture) outOfSync(short, revision string) *application {
	f.Helper()
	return f.await(short, func(app *application) error {
		return testenv.Want(compared(app, "OutOfSync", revision), "OutOfSync at %s", revision)
	})
}

// compared takes the revision of any one source.
func compared(app *application, status, revision string) bool {
	sync, ready := app.Status.Sync, lifecycle.Ready(app)
	return ready != nil && ready.ObservedGeneration == app.Generation && sync.Status == status &&
		(sync.Revision == revision || slices.Contains(sync.Revisions, revision))
}

// reports waits for one of Argo CD's conditions, with those parts in its message.
func (f *fixture) reports(short, conditionType string, parts ...string) *application {
	f.Helper()
	return f.await(short, func(app *application) error {
		return testenv.Want(slices.ContainsFunc(app.Status.Conditions, func(c argov1.Condition) bool {
			return c.Type == conditionType && f.ContainsAll(c.Message, parts)
		}), "%s with %q", conditionType, parts)
	})
}

// syncSays waits for those parts in the message of the latest operation.
func (f *fixture) syncSays(short string, parts ...string) {
	f.Helper()
	f.await(short, func(app *application) error {
		state := app.Status.OperationState
		return testenv.Want(state != nil && f.ContainsAll(state.Message, parts), "an operation with %q", parts)
	})
}

func (f *fixture) healthIs(short, health string) *application {
	f.Helper()
	return f.await(short, func(app *application) error {
		return testenv.Want(app.Status.Health.Status == health, "health %s", health)
	})
}

func (f *fixture) valueIs(name, value string) {
	f.Helper()
	f.Equal("the value of ConfigMap "+name, testenv.Field(f.Exists("ConfigMap", name), "data", "value"), value)
}
