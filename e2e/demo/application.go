package main

import (
	"context"
	"fmt"
	"os"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
)

// application makes the Application itself, since that names the Git server, whose port is new each time.
func (d *demo) application(ctx context.Context) error {
	const name, file, replicas = "guestbook", "guestbook/deployment.yaml", 2
	heading("Syncing ./%s with an Argo CD Application, then committing to it", name)
	app := stack.Application(name, d.mirror.repo, name, name)
	app.Spec.SyncPolicy.SyncOptions = []string{"CreateNamespace=true"}
	await := func(commit string, pods int32) error {
		return d.Await(ctx, func() error {
			if err := d.Synced(ctx, commit, 1); err != nil {
				return err
			}
			var deployment appsv1.Deployment
			if err := d.Seen.Get(ctx, client.ObjectKey{Namespace: name, Name: name}, &deployment); err != nil {
				return err
			}
			if err := d.Seen.Get(ctx, client.ObjectKeyFromObject(app), app); err != nil {
				return err
			}
			if health := app.Status.Health.Status; health != string(meta.Healthy) || deployment.Status.AvailableReplicas != pods {
				return fmt.Errorf("the Application %s is %s, with %d pods", name, health, deployment.Status.AvailableReplicas)
			}
			return nil
		})
	}

	commit, err := d.mirror.repo.BareGit("rev-parse", "HEAD")
	if err != nil {
		return err
	}
	start := time.Now()
	if err := d.Client.Create(ctx, app); err != nil {
		return err
	}
	if err := await(commit, 1); err != nil {
		return err
	}
	done(start, "Application %s/%s is Synced and Healthy at commit %.7s, with %d objects", app.Namespace, name, commit, len(app.Status.Resources))

	if start, commit, err = d.push(ctx, "Scale the guestbook", func(tree *os.Root) error {
		return editYAML(tree, file, yaml.Lookup("spec"), yaml.SetField("replicas", yaml.NewScalarRNode(fmt.Sprint(replicas))))
	}); err != nil {
		return err
	}
	if err := await(commit, replicas); err != nil {
		return err
	}
	done(start, "commit %.7s gave Deployment %s/%[2]s %d pods", commit, name, replicas)
	return nil
}
