package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/e2e/stack"
)

// A step shows one thing, and fails unless the cluster bears it out.
type step func(*demo, context.Context) error

var (
	// commonTour works on any repository.
	commonTour = []step{(*demo).firstSync, (*demo).drift, (*demo).addAndPrune, (*demo).alert}
	// exampleTour knows what examples/ holds.
	exampleTour = []step{
		(*demo).firstSync, (*demo).release, (*demo).upgrade, (*demo).drift, (*demo).addAndPrune,
		(*demo).application, (*demo).images, (*demo).pullRequest, (*demo).alert,
	}
)

func (d *demo) tour(ctx context.Context, steps []step) error {
	for _, step := range steps {
		if err := step(d, ctx); err != nil {
			return err
		}
	}
	return nil
}

// defaultNamespace does for objects without a namespace what kubectl would.
// Kustomize selects those as "default"; spec.targetNamespace would move all others too.
var defaultNamespace = meta.Patch{
	Target: &meta.Selector{Namespace: "default"},
	Patch:  `[{"op": "add", "path": "/metadata/namespace", "value": "default"}]`,
}

func (d *demo) firstSync(ctx context.Context) error {
	heading("Syncing ./%s of %s", strings.TrimPrefix(d.dir+"/", "./"), d.mirror.origin.name)
	if files := slices.Sorted(maps.Keys(d.mirror.fluxFiles)); len(files) > 0 {
		note("Skipping the install of Flux in %s", strings.Join(files, ", "))
	}
	start := time.Now()
	root := stack.Kustomization(rootName, d.mirror.repo, "./"+d.dir)
	root.Spec.RetryInterval = &metav1.Duration{Duration: 5 * time.Second}
	root.Spec.Patches = []meta.Patch{defaultNamespace}
	if err := errors.Join(d.Client.Create(ctx, stack.GitRepository(d.mirror.repo, 2*time.Second)), d.Client.Create(ctx, root)); err != nil {
		return err
	}
	if err := d.converge(ctx, d.commit); err != nil {
		return err
	}
	all, err := d.Kustomizations(ctx)
	if err != nil {
		return err
	}
	total := 0
	for _, k := range all {
		objects := 0
		if k.Status.Inventory != nil {
			objects = len(k.Status.Inventory.Entries)
		}
		total += objects
		note("Kustomization %-16s %3d objects from %s", k.Name, objects, k.Spec.Path)
	}
	releases, err := d.HelmReleases(ctx)
	if err != nil {
		return err
	}
	for _, hr := range releases {
		note("HelmRelease   %-16s %s", hr.Name, describeRelease(hr))
	}
	if total == 0 {
		return fmt.Errorf("%s holds nothing to apply", root.Spec.Path)
	}
	done(start, "commit %.7s is applied, and every Deployment is available", d.commit)
	return nil
}

func (d *demo) release(ctx context.Context) error {
	const file, image = "apps/production/kustomization.yaml", "nginx:1.28.0"
	heading("Committing a new image tag to %s", file)
	start, commit, err := d.push(ctx, "Release "+image, func(tree *os.Root) error {
		return editYAML(tree, file, yaml.Lookup("images", "[name=nginx]"), yaml.SetField("newTag", yaml.NewStringRNode("1.28.0")))
	})
	if err != nil {
		return err
	}
	var storefront appsv1.Deployment
	if err := d.Client.Get(ctx, client.ObjectKey{Namespace: "shop", Name: "storefront"}, &storefront); err != nil {
		return err
	}
	if got := storefront.Spec.Template.Spec.Containers[0].Image; got != image {
		return fmt.Errorf("the storefront runs %s, not %s", got, image)
	}
	done(start, "commit %.7s rolled Deployment shop/storefront to %s", commit, image)
	return nil
}

const greeting = `apiVersion: v1
kind: ConfigMap
metadata: {name: hello-from-winch, namespace: default, labels: {winch.dev/demo: greeting}}
`

func (d *demo) addAndPrune(ctx context.Context) error {
	heading("Committing a ConfigMap to the demo's copy of the repository, then reverting it")
	start, commit, err := d.push(ctx, "Add a greeting", d.addGreeting)
	if err != nil {
		return err
	}
	// By label, since the repository may rename or move what it lists.
	var found corev1.ConfigMapList
	selector := client.MatchingLabels{"winch.dev/demo": "greeting"}
	if err := d.Client.List(ctx, &found, selector); err != nil {
		return err
	}
	if len(found.Items) == 0 {
		return errors.New("the commit is reported as applied, but its ConfigMap is missing")
	}
	name := client.ObjectKeyFromObject(&found.Items[0])
	done(start, "commit %.7s created ConfigMap %s", commit, name)

	start, commit, err = d.push(ctx, "Revert the greeting", d.revert(commit))
	if err != nil {
		return err
	}
	if err := d.Await(ctx, func() error {
		if err := d.Seen.List(ctx, &found, selector); err != nil || len(found.Items) == 0 {
			return err
		}
		return fmt.Errorf("ConfigMap %s is not pruned", name)
	}); err != nil {
		return err
	}
	done(start, "commit %.7s pruned it", commit)
	return nil
}

func (d *demo) revert(commit string) func(*os.Root) error {
	return func(*os.Root) error { return d.mirror.git([]string{"revert", "--no-commit", commit}) }
}

func (d *demo) addGreeting(tree *os.Root) error {
	return d.addFile(tree, "hello-from-winch.yaml", greeting)
}

// addFile makes a file part of what the synced folder builds.
func (d *demo) addFile(tree *os.Root, file, content string) error {
	if err := tree.WriteFile(path.Join(d.dir, file), []byte(content), 0o600); err != nil {
		return err
	}
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		err := editYAML(tree, path.Join(d.dir, name),
			yaml.LookupCreate(yaml.SequenceNode, "resources"), yaml.Append(yaml.NewStringRNode(file).YNode()))
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func editYAML(tree *os.Root, name string, edits ...yaml.Filter) error {
	data, err := tree.ReadFile(name)
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.NewDecoder(bytes.NewReader(data)).Decode(&document); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := yaml.NewRNode(document.Content[0]).PipeE(edits...); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if data, err = yaml.Marshal(&document); err != nil {
		return err
	}
	return tree.WriteFile(name, data, 0o600)
}

// push publishes an edit and waits for the cluster to follow. It returns when
// the commit was pushed.
func (d *demo) push(ctx context.Context, message string, edit func(*os.Root) error) (time.Time, string, error) {
	start, commit, err := d.publish(ctx, message, edit)
	if err != nil {
		return start, "", err
	}
	return start, commit, d.converge(ctx, commit)
}

// publish is push without the wait.
func (d *demo) publish(ctx context.Context, message string, edit func(*os.Root) error) (time.Time, string, error) {
	commit, err := d.mirror.publish(message, edit)
	start := time.Now()
	if err != nil {
		return start, "", err
	}
	if commit == "" {
		return start, "", fmt.Errorf("%q changed no file", message)
	}
	return start, commit, d.announce(ctx)
}

// announce does what a webhook of the repository would.
func (d *demo) announce(ctx context.Context) error {
	return errors.Join(d.Announce(ctx, d.mirror.repo), d.AnnounceToApplications(ctx, d.mirror.repo))
}

func (d *demo) converge(ctx context.Context, commit string) error {
	return d.Await(ctx, func() error {
		if err := d.Applied(ctx, d.mirror.repo, commit, 1); err != nil {
			return err
		}
		if err := d.Released(ctx); err != nil {
			return err
		}
		return d.RolledOut(ctx)
	})
}
