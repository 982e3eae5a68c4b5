package view

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	imagev1 "github.com/winchcd/winch/apis/image/v1"
	notificationv1 "github.com/winchcd/winch/apis/notification/v1"
	notificationv1beta3 "github.com/winchcd/winch/apis/notification/v1beta3"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	pb "github.com/winchcd/winch/dashboard/api/v1"
	"github.com/winchcd/winch/internal/inspect"
)

// Component returns the row of an object that is no applier.
func Component(raw *unstructured.Unstructured, d *inspect.Description) *pb.Component {
	c := &pb.Component{
		Ref: Ref(d.Ref), Suspended: d.Suspended, Subject: subject(raw), Inputs: Refs(d.Inputs),
		Revision: cmp.Or(field(raw, "status", "artifact", "revision"), field(raw, "status", "latestRef", "tag"), field(raw, "status", "lastPushCommit")),
	}
	c.Ready, c.Reason, c.Message = readiness(d)
	if d.Kind == notificationv1.ReceiverKind && c.Ready == string(metav1.ConditionTrue) {
		// It has the webhook's path, which for some types is all that a sender must know.
		c.Message = ""
	}
	updated := cmp.Or(field(raw, "status", "artifact", "lastUpdateTime"), field(raw, "status", "lastScanResult", "scanTime"), field(raw, "status", "lastPushTime"))
	if at, err := time.Parse(time.RFC3339, updated); err == nil {
		c.UpdatedAt = Time(&metav1.Time{Time: at})
	}
	return c
}

func subject(raw *unstructured.Unstructured) string {
	spec := func(path ...string) string { return field(raw, append([]string{"spec"}, path...)...) }
	switch raw.GetKind() {
	case sourcev1.BucketKind:
		return inspect.HideInURL(spec("endpoint")) + "/" + spec("bucketName")
	case sourcev1.HelmChartKind:
		return strings.TrimSpace(spec("chart") + " " + spec("version"))
	case imagev1.ImagePolicyKind:
		return policy(raw)
	case imagev1.ImageUpdateAutomationKind:
		return cmp.Or(spec("update", "path"), ".")
	case notificationv1beta3.AlertKind:
		return cmp.Or(spec("eventSeverity"), "info") + " from " + kindsIn(raw, "eventSources")
	case notificationv1beta3.ProviderKind:
		// Its address may be all that a sender must know.
		return strings.TrimSpace(spec("type") + " " + spec("channel"))
	case notificationv1.ReceiverKind:
		return spec("type") + " for " + kindsIn(raw, "resources")
	}
	return inspect.HideInURL(cmp.Or(spec("url"), spec("image")))
}

func policy(raw *unstructured.Unstructured) string {
	chosen, _, _ := unstructured.NestedMap(raw.Object, "spec", "policy")
	for _, order := range []string{"semver", "alphabetical", "numerical"} {
		if chosen[order] != nil {
			return order + " " + cmp.Or(field(raw, "spec", "policy", order, "range"), field(raw, "spec", "policy", order, "order"), "asc")
		}
	}
	return ""
}

func kindsIn(raw *unstructured.Unstructured, list string) string {
	entries, _, _ := unstructured.NestedSlice(raw.Object, "spec", list)
	var kinds []string
	for _, each := range entries {
		entry, _ := each.(map[string]any)
		if kind, _ := entry["kind"].(string); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return strings.Join(kinds, ", ")
}
