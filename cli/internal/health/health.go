// Package health judges whether a cluster can run Winch, and whether Winch runs well on it. It writes nothing.
package health

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/recognise"
)

// oldestKubernetes is the first with ValidatingAdmissionPolicy v1, which guards approvals.
var oldestKubernetes = version.MajorMinor(1, 30)

// Verdict is the outcome of one check.
type Verdict string

// The verdicts.
const (
	Passed Verdict = "ok"
	Warned Verdict = "warn"
	Failed Verdict = "FAIL"
)

// Checker runs the checks. Its errors are those of a cluster that could not be asked.
type Checker struct {
	Typed   kubernetes.Interface
	Dynamic dynamic.Interface
	// Namespace is where Winch runs, or is to.
	Namespace string
	// Required are the components that must be installed.
	Required []string
	Report   func(Verdict, string)
}

func (c *Checker) say(verdict Verdict, format string, args ...any) {
	c.Report(verdict, fmt.Sprintf(format, args...))
}

// Before checks what an install depends on.
func (c *Checker) Before(ctx context.Context) error {
	_, err := c.survey(ctx)
	return err
}

// All goes on to check the install.
func (c *Checker) All(ctx context.Context) error {
	deployments, err := c.survey(ctx)
	if err != nil {
		return err
	}
	if len(deployments) == 0 {
		c.say(Failed, "Winch is not installed in namespace %s: run `winch bootstrap` or `winch install`, or give its namespace with -n", c.Namespace)
		return nil
	}
	var installed []string
	for i := range deployments {
		if err := c.controller(ctx, &deployments[i]); err != nil {
			return err
		}
		installed = append(installed, deployments[i].Name)
	}
	for _, component := range install.Components() {
		if !slices.Contains(installed, component) {
			if err := c.absent(ctx, component); err != nil {
				return err
			}
		}
	}
	profile := install.Recall(deployments, c.Namespace).Profile
	if profile != "" && !slices.Contains(install.Profiles(), profile) {
		c.say(Warned, "this winch does not know the profile %s, so only the policies of the default one are checked", profile)
		profile = ""
	}
	return c.definitions(ctx, installed, profile)
}

// survey returns Winch's Deployments in the namespace.
func (c *Checker) survey(ctx context.Context) ([]appsv1.Deployment, error) {
	info, err := discovery.NewDiscoveryClient(c.Typed.Discovery().RESTClient()).ServerVersionWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("asking for the cluster's version: %w", err)
	}
	c.Report(judgeVersion(info.GitVersion))

	list, err := c.Typed.AppsV1().Deployments(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	where := "the cluster"
	if apierrors.IsForbidden(err) {
		where = "namespace " + c.Namespace
		c.say(Warned, "you may not list Deployments in every namespace, so Flux is looked for only in %s", where)
		list, err = c.Typed.AppsV1().Deployments(c.Namespace).List(ctx, metav1.ListOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("listing Deployments: %w", err)
	}
	var own []appsv1.Deployment
	var flux, stopped, elsewhere []string
	for _, deployment := range list.Items {
		id := deployment.Namespace + "/" + deployment.Name
		switch {
		case recognise.Flux(&deployment) && *deployment.Spec.Replicas == 0 && deployment.Status.Replicas == 0:
			stopped = append(stopped, id)
		case recognise.Flux(&deployment):
			flux = append(flux, id)
		case !recognise.Winch(&deployment):
		case deployment.Namespace == c.Namespace:
			own = append(own, deployment)
		case slices.Contains(install.Components(), deployment.Name) && !slices.Contains(elsewhere, deployment.Namespace):
			elsewhere = append(elsewhere, deployment.Namespace)
		}
	}
	switch {
	case len(flux) > 0:
		c.say(Failed, "Flux runs here (%s), and would fight Winch over the same objects: start with `winch migrate flux --check`", strings.Join(flux, ", "))
	case len(stopped) > 0:
		c.say(Warned, "Flux is scaled to zero (%s), and would fight Winch if it were started", strings.Join(stopped, ", "))
	default:
		c.say(Passed, "Flux does not run in %s", where)
	}
	for _, namespace := range elsewhere {
		c.say(Failed, "Winch is installed in namespace %[1]s, and a cluster can have only one: pass -n %[1]s", namespace)
	}
	return own, nil
}

func judgeVersion(text string) (Verdict, string) {
	// A vendor's suffix, as in v1.30.0-gke.1, is no pre-release.
	found, err := version.ParseGeneric(text)
	switch {
	case err != nil:
		return Warned, fmt.Sprintf("Kubernetes calls its version %q; Winch needs %s or later", text, oldestKubernetes)
	case found.LessThan(oldestKubernetes):
		return Failed, fmt.Sprintf("Kubernetes %s is too old: upgrade it to %s or later", text, oldestKubernetes)
	}
	return Passed, fmt.Sprintf("Kubernetes %s is %s or later", text, oldestKubernetes)
}

func (c *Checker) controller(ctx context.Context, deployment *appsv1.Deployment) error {
	obstacle, err := install.Obstacle(ctx, c.Typed, deployment)
	image := install.Manager(&deployment.Spec.Template.Spec).Image
	switch {
	case err != nil:
		return fmt.Errorf("checking %s: %w", deployment.Name, err)
	case obstacle != "":
		c.say(Failed, "%s is not ready, with image %s: %s", deployment.Name, image, obstacle)
	default:
		c.say(Passed, "%s is ready (%d/%d), with image %s", deployment.Name, deployment.Status.AvailableReplicas, *deployment.Spec.Replicas, image)
	}
	return nil
}
