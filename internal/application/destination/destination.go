// Package destination reads Argo CD's cluster Secrets, and connects to the clusters that they describe.
package destination

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/internal/access"
)

// Cluster is a place that Applications can go to.
type Cluster struct {
	Name, Server string
	// Project is the only one that may use it, if set.
	Project string
	// Secret is the name of its Secret, whose Labels and Annotations these are. The local cluster may have none.
	Secret              string
	Labels, Annotations map[string]string
	// Namespaces, if any, are the only ones that may be written to, and then cluster-scoped objects need ClusterResources.
	Namespaces       []string
	ClusterResources bool
	// Connection is the same for clusters that are reached alike. It is not to be shown.
	Connection [32]byte

	// config is a pointer, so that printing a Cluster shows no credential.
	config *Config
	// problem is what is wrong with the Secret.
	problem error
}

// IsLocal reports whether it is the controller's own cluster.
func (c Cluster) IsLocal() bool { return c.Server == argov1.LocalServer }

// Problem returns why the Secret is of no use, whatever the controller's flags.
func (c Cluster) Problem() error { return c.blame(c.problem) }

func (c Cluster) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cluster Secret '%s': %w", c.Secret, err)
}

// List returns the clusters of the Secrets, and the local one if none of them describes it. A Secret whose
// credentials are malformed is still listed, and fails to connect. One that names no server is an error beside the others.
func List(secrets []corev1.Secret) ([]Cluster, error) {
	var clusters []Cluster
	var errs []error
	for i := range secrets {
		if c := read(&secrets[i]); c.Server == "" {
			errs = append(errs, c.Problem())
		} else {
			clusters = append(clusters, c)
		}
	}
	if !slices.ContainsFunc(clusters, Cluster.IsLocal) {
		clusters = append(clusters, Cluster{Name: argov1.LocalName, Server: argov1.LocalServer})
	}
	return clusters, errors.Join(errs...)
}

// manifestCopies are the annotations in which tools keep all that they applied, a Secret's data included.
var manifestCopies = []string{corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/original", "objectset.rio.cattle.io/applied"}

// read leaves Server empty if it cannot be used.
func read(secret *corev1.Secret) Cluster {
	entries := &access.Secret{Data: secret.Data}
	c := Cluster{
		Name: entries.Word("name"), Server: strings.TrimRight(entries.Word("server"), "/"), Project: entries.Word("project"),
		Secret: secret.Name, Labels: secret.Labels, Annotations: maps.Clone(secret.Annotations),
	}
	// An ApplicationSet's templates can read annotations.
	maps.DeleteFunc(c.Annotations, func(key, _ string) bool { return slices.Contains(manifestCopies, key) })
	if u, err := url.Parse(c.Server); err != nil || !access.IsHTTP(u) || strings.ContainsAny(c.Server, "@?#") {
		c.Server, c.problem = "", cmp.Or(entries.Err, errors.New("server must be an https:// URL, without a user, query or fragment"))
		return c
	}
	if c.Name == "" && c.IsLocal() {
		c.Name = argov1.LocalName
	}
	c.Name = cmp.Or(c.Name, c.Server)
	for namespace := range strings.SplitSeq(entries.Word("namespaces"), ",") {
		if namespace = strings.TrimSpace(namespace); namespace != "" {
			c.Namespaces = append(c.Namespaces, namespace)
		}
	}
	var notBool, badConfig error
	if c.ClusterResources, notBool = strconv.ParseBool(cmp.Or(entries.Word("clusterResources"), "false")); notBool != nil {
		notBool = errors.New("clusterResources must be true or false")
	}
	config := entries.Word("config")
	c.config, badConfig = parseConfig(config, c.Server)
	c.problem = cmp.Or(entries.Err, notBool, badConfig)
	if !c.IsLocal() || c.problem != nil {
		c.Connection = sha256.Sum256(fmt.Appendf(nil, "%q %q %t %v", c.Server, config, len(c.Namespaces) > 0, c.problem))
	}
	return c
}

// Find returns the cluster that an Application of the project means.
func Find(secrets []corev1.Secret, destination argov1.Destination, project string) (Cluster, error) {
	field, wanted := "spec.destination.name", destination.Name
	switch {
	case destination.Server != "" && destination.Name != "":
		return Cluster{}, errors.New("spec.destination has both server and name: leave one out")
	case destination.Server != "":
		field, wanted = "spec.destination.server", strings.TrimRight(destination.Server, "/")
	case destination.Name == "":
		return Cluster{}, errors.New("spec.destination needs server or name")
	}
	// Only a Secret that might be the one is parsed: this runs on every pass, and there may be hundreds.
	key := strings.TrimPrefix(field, "spec.destination.")
	clusters, unusable := List(slices.DeleteFunc(slices.Clone(secrets), func(secret corev1.Secret) bool {
		entries := &access.Secret{Data: secret.Data}
		server := strings.TrimRight(entries.Word("server"), "/")
		return server != wanted && server != argov1.LocalServer && entries.Word(key) != wanted
	}))
	clusters = slices.DeleteFunc(clusters, func(c Cluster) bool {
		return key == "name" && c.Name != wanted || key == "server" && c.Server != wanted
	})
	if len(clusters) == 0 {
		return Cluster{}, fmt.Errorf("%s: %w", field, cmp.Or(unusable, fmt.Errorf("no cluster Secret has the %s '%s'; `winch cluster add` makes one", key, wanted)))
	}
	// A project's own Secret goes before one that all may use.
	for _, scope := range []string{project, ""} {
		switch found := slices.DeleteFunc(slices.Clone(clusters), func(c Cluster) bool { return c.Project != scope }); {
		case len(found) == 1:
			return found[0], nil
		case len(found) > 1:
			return Cluster{}, fmt.Errorf("%s: '%s' means both %s and %s", field, wanted, found[0].origin(), found[1].origin())
		}
	}
	return Cluster{}, fmt.Errorf("%s: %s is for project '%s' only", field, clusters[0].origin(), clusters[0].Project)
}

func (c Cluster) origin() string {
	if c.Secret == "" {
		return "the local cluster"
	}
	return "cluster Secret '" + c.Secret + "'"
}
