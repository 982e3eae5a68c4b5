// Package manifests holds Winch's install manifests, so that a program can
// install Winch without a checkout.
package manifests

import "embed"

// FS holds the kustomize bases. The entry points are profiles/<name>,
// and beside one, profiles/<name>/application-controller and profiles/<name>/dashboard.
//
//go:embed common crds dashboard profiles *-controller
var FS embed.FS
