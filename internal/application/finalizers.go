package application

import (
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
)

// IsResourcesFinalizer reports whether a finalizer, with any suffix, has an Application's objects deleted with it.
func IsResourcesFinalizer(name string) bool {
	base, _, _ := strings.Cut(name, "/")
	return base == argov1.ResourcesFinalizer
}

// IsHookFinalizer reports whether a finalizer, with any suffix, is one of Argo CD's for delete hooks.
func IsHookFinalizer(name string) bool {
	base, _, _ := strings.Cut(name, "/")
	return base == argov1.PreDeleteFinalizer || base == argov1.PostDeleteFinalizer
}
