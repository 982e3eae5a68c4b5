package flow

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/testenv"
)

// unsharded stands for the controllers that take the objects with no shard label.
const unsharded = "main"

var shardedComponents = []string{"source-controller", "kustomize-controller", "helm-controller", "application-controller"}

// shardedInstall is a cluster with manifests/sharding applied. It has no node, so a pod is a process.
type shardedInstall struct {
	*follower
	root string
	// services maps each Service's name in the cluster's DNS to its stand-in on loopback.
	services map[string]string

	mu   sync.Mutex
	pods []*pod
}

// pod has a user name of its own, so that the audit log tells it from the others of its account.
type pod struct {
	*controlplane.Controller
	user, component, shard string
	replica                int
	labels                 labels.Set
}

func installSharded(t *testing.T, profile string) *shardedInstall {
	in := &shardedInstall{follower: newFollower(t, startStack(t, controlplane.Options{Audit: true})), services: map[string]string{}}
	var err error
	in.root, err = controlplane.ProjectRoot()
	in.must(err)
	dir := t.TempDir()
	in.must(os.CopyFS(dir+"/winch", os.DirFS(filepath.Join(in.root, "manifests"))))
	in.must(os.CopyFS(dir+"/sharding", os.DirFS(dir+"/winch/sharding")))
	plain := in.build(dir, fmt.Sprintf("resources: [winch/profiles/%[1]s, winch/profiles/%[1]s/application-controller]", profile))
	in.must(os.WriteFile(dir+"/gotk-components.yaml", plain, 0o600))
	in.must(in.env.Apply(t.Context(), in.build(dir, "resources: [gotk-components.yaml]\ncomponents: [sharding]")))
	in.bindAccountsAsGroups()

	var services corev1.ServiceList
	in.must(in.env.Client.List(t.Context(), &services, client.InNamespace(meta.DefaultNamespace)))
	for _, service := range services.Items {
		server := httptest.NewServer(in.route(labels.SelectorFromSet(service.Spec.Selector)))
		t.Cleanup(server.Close)
		in.services[service.Name+"."+service.Namespace+".svc.cluster.local."] = server.Listener.Addr().String()
	}
	return in
}

func (in *shardedInstall) build(dir, kustomization string) []byte {
	in.Helper()
	in.must(os.WriteFile(dir+"/kustomization.yaml", []byte(kustomization), 0o600))
	var problems strings.Builder
	command := exec.CommandContext(in.Context(), testenv.Tool(in.T, "kustomize"), "build", "--load-restrictor=LoadRestrictionsNone", dir)
	command.Stderr = &problems
	built, err := command.Output()
	if err != nil {
		in.Fatalf("%v: %s", err, &problems)
	}
	return built
}

// bindAccountsAsGroups gives each account's rights, and no more, to the group of the same name.
func (in *shardedInstall) bindAccountsAsGroups() {
	extend := func(binding client.Object, subjects *[]rbacv1.Subject) {
		for _, subject := range *subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == meta.DefaultNamespace {
				*subjects = append(*subjects, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: subject.Name})
			}
		}
		in.must(in.env.Client.Update(in.Context(), binding))
	}
	ours := client.MatchingLabels{"app.kubernetes.io/part-of": "winch"}
	var local rbacv1.RoleBindingList
	in.must(in.env.Client.List(in.Context(), &local, ours))
	for _, binding := range local.Items {
		extend(&binding, &binding.Subjects)
	}
	var global rbacv1.ClusterRoleBindingList
	in.must(in.env.Client.List(in.Context(), &global, ours))
	for _, binding := range global.Items {
		extend(&binding, &binding.Subjects)
	}
}

// route passes a request to a living pod that the selector takes, as a Service does.
func (in *shardedInstall) route(selector labels.Selector) http.HandlerFunc {
	return func(out http.ResponseWriter, request *http.Request) {
		chosen := in.find(func(p *pod) bool { return selector.Matches(p.labels) && p.Err() == nil })
		if chosen == nil {
			http.Error(out, "the Service has no endpoint", http.StatusServiceUnavailable)
			return
		}
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: chosen.StorageAddr}).ServeHTTP(out, request)
	}
}

func (in *shardedInstall) find(suits func(*pod) bool) *pod {
	in.mu.Lock()
	defer in.mu.Unlock()
	if i := slices.IndexFunc(in.pods, suits); i >= 0 {
		return in.pods[i]
	}
	return nil
}

// first returns the replica that was started first, and so leads until it is killed.
func (in *shardedInstall) first(component, shard string) *pod {
	return in.find(func(p *pod) bool { return p.component == component && p.shard == shard })
}

// run starts one replica of each of a shard's Deployments.
func (in *shardedInstall) run(shard string, replica int) {
	in.Helper()
	for _, component := range shardedComponents {
		var deployment appsv1.Deployment
		name := strings.TrimSuffix(component+"-"+shard, "-"+unsharded)
		in.must(in.env.Client.Get(in.Context(), client.ObjectKey{Namespace: meta.DefaultNamespace, Name: name}, &deployment))
		if replica >= int(*deployment.Spec.Replicas) {
			in.Fatalf("%s has only %d replicas", name, *deployment.Spec.Replicas)
		}
		template := deployment.Spec.Template
		p := &pod{user: fmt.Sprintf("%s.%d", name, replica), component: component, shard: shard, replica: replica, labels: template.Labels}
		user, err := in.env.User(p.user, template.Spec.ServiceAccountName)
		in.must(err)
		p.Controller = in.env.RunController(in.T, controlplane.ControllerOptions{
			Name: p.user, Binary: filepath.Join(in.root, "bin", component), Kubeconfig: user.Kubeconfig,
			Storage: component == "source-controller", Args: in.arguments(template),
		})
		in.mu.Lock()
		in.pods = append(in.pods, p)
		in.mu.Unlock()
	}
}

// arguments expands a pod's as the kubelet would, and changes only those that name a volume or a Service.
func (in *shardedInstall) arguments(template corev1.PodTemplateSpec) (args []string) {
	fields := map[string]string{"metadata.namespace": meta.DefaultNamespace}
	for key, value := range template.Labels {
		fields["metadata.labels['"+key+"']"] = value
	}
	container := template.Spec.Containers[0]
	for _, arg := range container.Args {
		for _, variable := range container.Env {
			arg = strings.ReplaceAll(arg, "$("+variable.Name+")", fields[variable.ValueFrom.FieldRef.FieldPath])
		}
		switch flag, value, _ := strings.Cut(arg, "="); flag {
		case "--events-addr", "--storage-path":
		case "--storage-adv-addr":
			if in.services[value] == "" {
				in.Fatalf("%s names no Service", arg)
			}
			args = append(args, flag+"="+in.services[value])
		default:
			args = append(args, arg)
		}
	}
	return args
}
