// Package health judges whether a live object has become what its spec asks for.
package health

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/expression"
)

// A tenant's expression runs on a watch that others share.
const expressionTimeout = 250 * time.Millisecond

// Status is a verdict.
type Status string

// The verdicts.
const (
	Current    Status = "Current"
	InProgress Status = "InProgress"
	Failed     Status = "Failed"
	NotFound   Status = "NotFound"
)

// Result is a verdict with its cause.
type Result struct {
	Status  Status
	Message string
	// Paused means that someone has suspended the object's own controller.
	Paused bool
}

// Same reports whether two results differ in nothing but their messages.
func (r Result) Same(other Result) bool { return r.Status == other.Status && r.Paused == other.Paused }

type test struct {
	name       string
	expression *expression.Expression
	verdict    Status
}

// Judge judges by CEL where a rule covers the kind, and otherwise by kstatus.
// The zero value has no rules.
type Judge struct {
	rules map[schema.GroupKind][]test
	// instead replaces all other rules.
	instead func(*unstructured.Unstructured) Result
	// argo puts Argo CD's checks ahead of kstatus.
	argo bool
}

// NewJudge compiles spec.healthCheckExprs.
func NewJudge(rules []meta.HealthCheckExpr) (*Judge, error) {
	return compile("spec.healthCheckExprs", rules)
}

func compile(name string, rules []meta.HealthCheckExpr) (*Judge, error) {
	judge := &Judge{rules: map[schema.GroupKind][]test{}}
	for i, rule := range rules {
		version, err := schema.ParseGroupVersion(rule.APIVersion)
		if err != nil {
			return nil, fmt.Errorf("%s[%d].apiVersion: %w", name, i, err)
		}
		kind := schema.GroupKind{Group: version.Group, Kind: rule.Kind}
		if judge.rules[kind] != nil {
			return nil, fmt.Errorf("%s[%d]: an earlier entry covers the same group and kind", name, i)
		}
		for _, field := range []struct {
			name, source string
			verdict      Status
		}{{"inProgress", rule.InProgress, InProgress}, {"failed", rule.Failed, Failed}, {"current", rule.Current, Current}} {
			if field.source == "" && field.verdict != Current {
				continue
			}
			compiled, err := expression.Compile(field.source)
			if err != nil {
				return nil, fmt.Errorf("%s[%d].%s: %w", name, i, field.name, err)
			}
			judge.rules[kind] = append(judge.rules[kind], test{field.name, compiled, field.verdict})
		}
	}
	return judge, nil
}

// Judge returns the health of object. It is safe for concurrent use.
func (j *Judge) Judge(object *unstructured.Unstructured) Result {
	kind := object.GroupVersionKind().GroupKind()
	tests := j.rules[kind]
	if tests == nil {
		tests = j.rules[schema.GroupKind{Group: kind.Group}]
	}
	if j.argo && object.GetDeletionTimestamp() != nil {
		return Result{Status: InProgress, Message: "it is being deleted"}
	} else if check := argoChecks[kind]; j.argo && check != nil && tests == nil {
		return check(object)
	}
	result := j.verdict(object, kind, tests)
	for _, field := range []string{"paused", "suspend"} {
		if set, _, _ := unstructured.NestedBool(object.Object, "spec", field); set && result.Status != Failed {
			result.Paused = true
		}
	}
	return result
}

func (j *Judge) verdict(object *unstructured.Unstructured, kind schema.GroupKind, tests []test) Result {
	switch {
	case j.instead != nil:
		return j.instead(object)
	case tests != nil:
		return byExpressions(object, tests)
	case kind == jobKind && object.GetAnnotations()[meta.HookAnnotation] != "":
		return ofJobRun(object)
	case kind == jobKind:
		return ofJob(object)
	case kind == podKind && object.GetAnnotations()[meta.HookAnnotation] != "":
		return ofHookPod(object)
	case kind == applicationKind:
		return ofApplication(object)
	}
	return byKstatus(object)
}

func byKstatus(object *unstructured.Unstructured) Result {
	result, err := status.Compute(object)
	if err != nil {
		return Result{Status: InProgress, Message: err.Error()}
	}
	if result.Status == status.CurrentStatus {
		return Result{Status: Current}
	}
	if result.Status == status.FailedStatus {
		return Result{Status: Failed, Message: result.Message}
	}
	return Result{Status: InProgress, Message: result.Message}
}

func byExpressions(object *unstructured.Unstructured, tests []test) Result {
	observed, found, err := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	if err == nil && found && observed != object.GetGeneration() {
		return Result{Status: InProgress, Message: unobserved}
	}
	ctx, cancel := context.WithTimeout(context.Background(), expressionTimeout)
	defer cancel()
	for _, test := range tests {
		// An error is usually a status field that has not been written yet.
		holds, err := expression.As[bool](ctx, test.expression, object.Object)
		if err != nil {
			return Result{Status: InProgress, Message: err.Error()}
		}
		if holds {
			return Result{Status: test.verdict, Message: fmt.Sprintf("the %s expression is true", test.name)}
		}
	}
	return Result{Status: InProgress, Message: "the current expression is false"}
}

// ofHookPod waits for the pod to end, where kstatus is content with it running.
func ofHookPod(pod *unstructured.Unstructured) Result {
	switch phase, _, _ := unstructured.NestedString(pod.Object, "status", "phase"); phase {
	case "Succeeded":
		return Result{Status: Current}
	case "Failed":
		return Result{Status: Failed, Message: "a container failed"}
	}
	return Result{Status: InProgress, Message: "it has not completed"}
}

// ofJob waits for completion, where kstatus is content with a start. A suspended Job is as its spec asks.
func ofJob(job *unstructured.Unstructured) Result {
	result := ofJobRun(job)
	if suspended, _, _ := unstructured.NestedBool(job.Object, "spec", "suspend"); suspended && result.Status == InProgress {
		return Result{Status: Current}
	}
	return result
}

// ofJobRun waits for a Job to end, also while a queue keeps it suspended.
func ofJobRun(job *unstructured.Unstructured) Result {
	parsed, err := status.GetObjectWithConditions(job.Object)
	if err != nil {
		return Result{Status: InProgress, Message: err.Error()}
	}
	for _, condition := range parsed.Status.Conditions {
		switch {
		case condition.Status != "True":
		case condition.Type == "Complete":
			return Result{Status: Current}
		case condition.Type == "Failed":
			return Result{Status: Failed, Message: strings.TrimSuffix(condition.Reason+": "+condition.Message, ": ")}
		}
	}
	return Result{Status: InProgress, Message: "it has not completed"}
}
