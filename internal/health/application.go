package health

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/apis/meta"
)

const unobserved = "its controller has not seen the latest generation"

var applicationKind = schema.GroupKind{Group: "argoproj.io", Kind: argov1.ApplicationKind}

// ForApplications returns the Judge of an Application's objects. It asks the CEL rules,
// then Argo CD's checks, then kstatus. field is how errors name the rules.
func ForApplications(field string, rules []meta.HealthCheckExpr) (*Judge, error) {
	judge, err := compile(field, rules)
	if err == nil {
		judge.argo = true
	}
	return judge, err
}

// argoChecks are the kinds that Argo CD and kstatus judge differently. Each check says itself what is paused.
var argoChecks = map[schema.GroupKind]func(*unstructured.Unstructured) Result{
	{Group: "apps", Kind: "Deployment"}:                   ofDeployment,
	{Group: "argoproj.io", Kind: "Rollout"}:               ofRollout,
	{Group: "networking.k8s.io", Kind: "Ingress"}:         ofAddress,
	{Group: "apiregistration.k8s.io", Kind: "APIService"}: ofAPIService,
	{Kind: "Service"}:                                     ofService,
	{Kind: "PersistentVolumeClaim"}:                       ofClaim,
	podKind:                                               ofPlainPod,
	jobKind:                                               ofSuspendableJob,
	{Group: "batch", Kind: "CronJob"}:                     unchecked,
	applicationKind:                                       unchecked,
}

func unchecked(*unstructured.Unstructured) Result { return Result{Status: Current} }

// lacking is InProgress for as long as something is lacking.
func lacking(lacks ...string) Result {
	if lack := cmp.Or(lacks...); lack != "" {
		return Result{Status: InProgress, Message: lack}
	}
	return Result{Status: Current}
}

func ofDeployment(object *unstructured.Unstructured) Result {
	f := fields(object.Object)
	updated := f.number("status", "updatedReplicas")
	switch progress := f.conditionOf("Progressing"); {
	case f.get("spec", "paused") == true:
		return Result{Status: InProgress, Message: "it is paused", Paused: true}
	case f.number("status", "observedGeneration") < object.GetGeneration():
		return lacking(unobserved)
	case progress.text("reason") == "ProgressDeadlineExceeded":
		return Result{Status: Failed, Message: "it is past its progress deadline"}
	}
	old := f.number("status", "replicas") - updated
	return lacking(
		atLeast(updated, f.number("spec", "replicas"), "pods are updated"),
		unless(old <= 0, fmt.Sprintf("%d old pods are not gone", old)),
		atLeast(f.number("status", "availableReplicas"), updated, "updated pods are available"),
	)
}

func ofRollout(object *unstructured.Unstructured) Result {
	f := fields(object.Object)
	// The generation is text. Releases before 0.10 wrote a hash, which cannot be compared.
	observed := cmp.Or(f.text("status", "observedGeneration"), strconv.FormatInt(f.number("status", "observedGeneration"), 10))
	if generation, err := strconv.ParseInt(observed, 10, 64); err == nil && generation != object.GetGeneration() {
		return lacking(unobserved)
	}
	workload := object.GetAnnotations()["rollout.argoproj.io/workload-generation"]
	if f.get("spec", "workloadRef") != nil && workload != "" && workload != f.text("status", "workloadObservedGeneration") {
		return lacking("its controller has not seen the latest generation of its workload")
	}
	switch phase, message := f.text("status", "phase"), f.text("status", "message"); phase {
	case "Healthy":
		return Result{Status: Current}
	case "Degraded":
		return Result{Status: Failed, Message: message}
	case "Paused":
		return Result{Status: InProgress, Message: message, Paused: true}
	default:
		return lacking(message, "it is rolling out")
	}
}

func ofAddress(object *unstructured.Unstructured) Result {
	addresses, _ := fields(object.Object).get("status", "loadBalancer", "ingress").([]any)
	return lacking(unless(len(addresses) > 0, "it has no address yet"))
}

func ofService(object *unstructured.Unstructured) Result {
	if fields(object.Object).get("spec", "type") != "LoadBalancer" {
		return Result{Status: Current}
	}
	return ofAddress(object)
}

func ofAPIService(object *unstructured.Unstructured) Result {
	return lacking(unless(fields(object.Object).condition("Available"), "it is not available"))
}

func ofClaim(object *unstructured.Unstructured) Result {
	phase := fields(object.Object).text("status", "phase")
	if phase == "Lost" {
		return Result{Status: Failed, Message: "it has lost its volume"}
	}
	return lacking(unless(phase == "Bound", "it is not bound"))
}

// ofPlainPod takes a pod that is not restarted for one that must run to its end.
func ofPlainPod(pod *unstructured.Unstructured) Result {
	f := fields(pod.Object)
	if policy := f.text("spec", "restartPolicy"); policy == "Never" || policy == "OnFailure" ||
		f.text("status", "phase") == "Failed" || pod.GetAnnotations()[meta.HookAnnotation] != "" {
		return ofHookPod(pod)
	}
	return byKstatus(pod)
}

// ofSuspendableJob keeps a suspended hook from passing as done.
func ofSuspendableJob(job *unstructured.Unstructured) Result {
	result := ofJobRun(job)
	result.Paused = result.Status == InProgress && fields(job.Object).get("spec", "suspend") == true
	return result
}

// ofApplication is how a Kustomization or HelmRelease sees an Application: as done when
// it is Ready and its objects are healthy. One that Argo CD reconciles is left to kstatus.
func ofApplication(object *unstructured.Unstructured) Result {
	f := fields(object.Object)
	own, reconciled := f.get("status", "winch").(map[string]any)
	if !reconciled && f.get("status") != nil {
		return byKstatus(object)
	}
	winch := fields{"status": own}
	ready := winch.conditionOf(meta.ReadyCondition)
	switch state := f.text("status", "health", "status"); {
	case ready == nil || ready.number("observedGeneration") != object.GetGeneration():
		return lacking(unobserved)
	case winch.condition(meta.StalledCondition):
		return Result{Status: Failed, Message: ready.text("message")}
	case ready.text("status") != "True":
		return lacking(ready.text("message"), "it is not ready")
	case state == string(meta.HealthDegraded):
		return Result{Status: Failed, Message: strings.TrimSuffix("its health is Degraded: "+f.text("status", "health", "message"), ": ")}
	default:
		return lacking(unless(state == string(meta.Healthy) || state == string(meta.HealthSuspended), "its health is "+cmp.Or(state, string(meta.HealthUnknown))))
	}
}
