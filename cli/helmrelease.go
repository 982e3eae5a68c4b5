package main

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	helmv2 "github.com/winchcd/winch/apis/helm/v2"
)

// repositoryOf returns the source that spec.chart names.
func repositoryOf(hr *helmv2.HelmRelease) ref {
	source := hr.Spec.Chart.Spec.SourceRef
	return ref{kindNamed(source.Kind), hr.ChartSource().Namespace, source.Name}
}

// awaitsChart reports whether a HelmRelease is not ready only because source-controller has yet to answer.
func awaitsChart(ready metav1.Condition) bool {
	return ready.Reason == helmv2.SourceNotReadyReason && strings.HasSuffix(ready.Message, "has not been reconciled at its latest spec yet")
}
