package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/winchcd/winch/cli/internal/draft"
	"github.com/winchcd/winch/cli/internal/portable"
	"github.com/winchcd/winch/internal/diff"
)

type exporter struct {
	*app
	all, allNamespaces, showSecrets bool
}

// exportFinder returns the live objects to export. The name is empty under --all.
type exportFinder func(ctx context.Context, client dynamic.Interface, name string) ([]*unstructured.Unstructured, error)

func (a *app) exportCommand() *cobra.Command {
	e := &exporter{app: a}
	export := group("export", "Print objects as manifests to commit", `  winch export kustomization my-app > my-app.yaml
  winch export source git --all -A`)
	export.PersistentFlags().BoolVar(&e.all, "all", false, "Take every object of the kind in the namespace")
	export.PersistentFlags().BoolVarP(&e.allNamespaces, "all-namespaces", "A", false, "Take every object of the kind, in every namespace")

	families := addKinds(export, kinds, func(k *kind) *cobra.Command {
		return &cobra.Command{
			Use: "(NAME | --all)", Short: "Print " + k.name + " objects as manifests",
			Example: fmt.Sprintf("  winch export %[1]s my-app\n  winch export %[1]s --all > all.yaml", k.spelling()),
			Args:    e.nameOrAll, RunE: e.run(e.ofKind(k)),
		}
	})
	families["source"].PersistentFlags().BoolVar(&e.showSecrets, "with-credentials", false, "Also print the Secrets that it refers to, with their values")

	secret := &cobra.Command{
		Use: "secret NAME", Short: "Print a Secret as a manifest, masked unless --show-secrets is given",
		Example: "  winch export secret my-app-auth\n  winch export secret my-app-auth --show-secrets > secret.yaml",
		Args: func(cmd *cobra.Command, args []string) error {
			if e.all || e.allNamespaces {
				return errors.New("a Secret is exported only by name: `winch export source git --all --with-credentials` takes those that sources use")
			}
			return names(1)(cmd, args)
		},
		RunE: e.run(func(ctx context.Context, client dynamic.Interface, name string) ([]*unstructured.Unstructured, error) {
			found, err := readExportedSecret(ctx, client, e.namespace, name)
			return []*unstructured.Unstructured{found}, err
		}),
	}
	secret.Flags().BoolVar(&e.showSecrets, "show-secrets", false, "Print the values")
	export.AddCommand(secret, &cobra.Command{
		Use: "tenant (NAME | --all)", Short: "Print a tenant's Namespaces, ServiceAccounts and RoleBindings as manifests",
		Example: "  winch export tenant shop > rbac.yaml", Args: e.nameOrAll, RunE: e.run(findTenantObjects),
	})
	return export
}

func (e *exporter) nameOrAll(cmd *cobra.Command, args []string) error {
	switch {
	case !e.all && !e.allNamespaces:
		return names(1)(cmd, args)
	case len(args) > 0:
		return errors.New("a name does not go with --all or --all-namespaces: give its namespace with -n")
	}
	return nil
}

// run prints all or nothing, so that a part is never taken for a backup.
func (e *exporter) run(find exportFinder) func(*cobra.Command, []string) error {
	return e.timed(func(ctx context.Context, args []string) error {
		if slices.Contains(args, "") {
			return usagef("the name is empty")
		}
		client, err := e.client()
		if err != nil {
			return err
		}
		found, err := find(ctx, client, cmp.Or(args...))
		if err != nil {
			return err
		}
		var manifests []fields
		for _, live := range found {
			manifest := portable.Manifest(live)
			if live.GetKind() == "Secret" && !e.showSecrets {
				portable.Mask(manifest)
				e.progress("the values are masked, so this cannot be applied: --show-secrets prints them")
			}
			manifests = append(manifests, manifest.Object)
		}
		return printManifests(e.stdout, manifests)
	})
}

func (e *exporter) ofKind(k *kind) exportFinder {
	return func(ctx context.Context, client dynamic.Interface, name string) (found []*unstructured.Unstructured, err error) {
		objects := make([]*object, 1)
		if name != "" {
			objects[0], err = e.ref(k, name).get(ctx, client)
		} else if objects, err = e.list(ctx, client, []*kind{k}, e.allNamespaces); err == nil && len(objects) == 0 {
			e.progress("nothing found in %s", e.scope(e.allNamespaces))
		}
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{}
		for _, o := range objects {
			if name == "" && portable.Generated(o.raw) {
				e.progress("left out %s, which a controller generates", o.ref)
				continue
			}
			found = append(found, o.raw)
			for _, secretName := range portable.SecretNames(o.raw.Object["spec"]) {
				if key := o.namespace + "/" + secretName; e.showSecrets && !seen[key] {
					secret, err := readExportedSecret(ctx, client, o.namespace, secretName)
					if err != nil {
						return nil, fmt.Errorf("%s: %w", o.ref, err)
					}
					seen[key], found = true, append(found, secret)
				}
			}
		}
		return found, nil
	}
}

func readExportedSecret(ctx context.Context, client dynamic.Interface, namespace, name string) (*unstructured.Unstructured, error) {
	secret, err := client.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading Secret %s/%s: %w", namespace, name, err)
	}
	return secret, nil
}

func findTenantObjects(ctx context.Context, client dynamic.Interface, name string) (found []*unstructured.Unstructured, err error) {
	selector := draft.TenantLabel
	if len(validation.IsValidLabelValue(name)) > 0 {
		return nil, fmt.Errorf("%q is not a tenant's name", name)
	} else if name != "" {
		selector += "=" + name
	}
	for _, k := range []schema.GroupVersionKind{draft.NamespaceKind, draft.ServiceAccountKind, draft.RoleBindingKind} {
		resource, _ := apimeta.UnsafeGuessKindToResource(k)
		list, err := client.Resource(resource).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
		}
		for i := range list.Items {
			found = append(found, &list.Items[i])
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("nothing has the label %s: `winch create tenant` makes a tenant", selector)
	}
	home := func(o *unstructured.Unstructured) string { return cmp.Or(o.GetNamespace(), o.GetName()) }
	slices.SortStableFunc(found, func(x, y *unstructured.Unstructured) int { return cmp.Compare(home(x), home(y)) })
	return found, nil
}

func printManifests[T any](to io.Writer, manifests []T) error {
	var out strings.Builder
	for _, manifest := range manifests {
		text, err := diff.YAML(manifest)
		if err != nil {
			return err
		}
		out.WriteString("---\n" + text)
	}
	_, err := io.WriteString(to, out.String())
	return err
}
