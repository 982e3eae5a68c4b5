package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/internal/controlplane"
	"github.com/winchcd/winch/internal/eventserver"
	"github.com/winchcd/winch/internal/lifecycle"
	"github.com/winchcd/winch/internal/testenv"
)

type helmRelease = helmv2.HelmRelease

func (f *fixture) await(name, what string, accept func(*helmRelease) bool) (hr *helmRelease) {
	f.Helper()
	testenv.Eventually(f.T, func() error {
		hr = new(helmRelease)
		err := env.Client.Get(f.Context(), client.ObjectKey{Namespace: f.NS, Name: name}, hr)
		if err == nil && !accept(hr) {
			status, _ := yaml.Marshal(hr.Status)
			err = fmt.Errorf("want %s to be %s, and it is:\n%s", name, what, status)
		}
		return err
	})
	return hr
}

// condition waits for a condition of the present generation whose message holds all the parts.
func (f *fixture) condition(name, kind string, status metav1.ConditionStatus, reason string, parts ...string) *helmRelease {
	f.Helper()
	return f.await(name, fmt.Sprintf("%s=%s with %s and %q", kind, status, reason, parts), func(hr *helmRelease) bool {
		found := apimeta.FindStatusCondition(hr.Status.Conditions, kind)
		return found != nil && found.Status == status && found.Reason == reason && found.ObservedGeneration == hr.Generation &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(found.Message, f.Expand(part)) })
	})
}

func (f *fixture) failing(name, reason string, parts ...string) *helmRelease {
	f.Helper()
	return f.condition(name, meta.ReadyCondition, metav1.ConditionFalse, reason, parts...)
}

func (f *fixture) working(name string, parts ...string) *helmRelease {
	f.Helper()
	return f.condition(name, meta.ReadyCondition, metav1.ConditionUnknown, meta.ProgressingReason, parts...)
}

// ready waits until a HelmRelease is Ready at a Helm revision.
func (f *fixture) ready(name string, version int) *helmRelease {
	f.Helper()
	return f.await(name, fmt.Sprintf("Ready at revision %d", version), func(hr *helmRelease) bool {
		return lifecycle.IsReady(hr) && len(hr.Status.History) > 0 && hr.Status.History[0].Version == version
	})
}

// request asks for a pass from scratch, with any further annotations set to the same token, and waits for it.
func (f *fixture) request(name string, annotations ...string) *helmRelease {
	f.Helper()
	token := rand.Text()
	for i, annotation := range annotations {
		annotations[i] = annotation + ": " + token
	}
	f.patch("HelmRelease", name, fmt.Sprintf("metadata: {annotations: {%s: %s, %s}}", meta.RequestedAtAnnotation, token, strings.Join(annotations, ", ")))
	return f.await(name, "past the request", func(hr *helmRelease) bool { return hr.Status.LastHandledReconcileAt == token })
}

// ask makes a sync request as the user jo, and returns the controller's refusal, if any.
func (f *fixture) ask(name string, request meta.SyncRequest) string {
	f.Helper()
	request.ID = rand.Text()
	encoded, err := json.Marshal(request)
	f.Must(err)
	f.patch("HelmRelease", name, fmt.Sprintf("metadata: {annotations: {%s: %q, %s: jo}}", meta.SyncRequestAnnotation, encoded, meta.ApproverAnnotation))
	return f.await(name, "answered", func(hr *helmRelease) bool {
		return hr.Status.LastSyncRequest != nil && hr.Status.LastSyncRequest.ID == request.ID
	}).Status.LastSyncRequest.Refusal
}

func approvalOf(hr *helmRelease) meta.SyncRequest {
	return meta.SyncRequest{Action: meta.ActionSync, Revision: hr.Status.Sync.Revision, Digest: hr.Status.Sync.Digest}
}

// storageIs checks the status of each revision that Helm has stored, oldest first.
func (f *fixture) storageIs(name string, wanted ...string) {
	f.Helper()
	var list corev1.SecretList
	f.Must(env.Client.List(f.Context(), &list, client.InNamespace(f.NS), client.MatchingLabels{"owner": "helm", "name": name}))
	var got []string
	for _, secret := range list.Items {
		got = append(got, secret.Labels["status"])
	}
	f.Equal("the revisions of "+name, got, wanted)
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	testenv.Eventually(f.T, func() error { return testenv.Want(holds(), "%s", what) })
}

func (f *fixture) appears(kind, name string) (object *unstructured.Unstructured) {
	f.Helper()
	f.eventually(kind+" "+name, func() bool {
		object = f.Find(kind, name)
		return object != nil
	})
	return object
}

// value returns a ConfigMap's value, or "" if there is none.
func (f *fixture) value(name string) (value string) {
	f.Helper()
	if object := f.Find("ConfigMap", name); object != nil {
		value, _, _ = unstructured.NestedString(object.Object, "data", "value")
	}
	return value
}

func (f *fixture) valueIs(name, wanted string) {
	f.Helper()
	f.Equal("the value of ConfigMap "+name, f.value(name), wanted)
}

func (f *fixture) patch(kind, name, body string) {
	f.Helper()
	f.Patch(kind, name, "on-call", body)
}

// finishJob does what Kubernetes would, once the Job is there. No pods run in these tests.
func (f *fixture) finishJob(name string, succeeded bool) {
	f.Helper()
	f.appears("Job", name)
	f.FinishJob(name, succeeded)
}

func (f *fixture) remove(kind, name string) {
	f.Helper()
	f.Remove(kind, name)
	f.Goes(kind, name)
}

// eventText returns the reasons and messages of the namespace's Events.
func (f *fixture) eventText() string {
	f.Helper()
	var list corev1.EventList
	f.Must(env.Client.List(f.Context(), &list, client.InNamespace(f.NS)))
	var lines []string
	for _, event := range list.Items {
		lines = append(lines, event.Reason+": "+event.Message)
	}
	return strings.Join(lines, "\n")
}

func (f *fixture) event(text string) {
	f.Helper()
	f.eventually("an event with "+text, func() bool { return strings.Contains(f.eventText(), f.Expand(text)) })
}

// feed returns what is forwarded about a HelmRelease.
func (f *fixture) feed(name string) *eventserver.Feed {
	return forwarded.Feed(f.T, helmv2.HelmReleaseKind, f.NS, name)
}

// passes waits until a controller has made n more passes over the HelmRelease app.
func (f *fixture) passes(c *controlplane.Controller, n int) {
	f.Helper()
	count := func() (count int) {
		request, err := http.NewRequestWithContext(f.Context(), http.MethodGet, "http://"+c.MetricsAddr+"/metrics", nil)
		f.Must(err)
		response, err := http.DefaultClient.Do(request)
		f.Must(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		f.Must(err)
		_, rest, _ := strings.Cut(string(body), f.Expand(`gotk_reconcile_duration_seconds_count{kind="HelmRelease",name="app",namespace="@ns@"} `))
		_, _ = fmt.Sscan(rest, &count) // Before the first pass there is no series.
		return count
	}
	goal := count() + n
	f.eventually("more passes", func() bool { return count() >= goal })
}
