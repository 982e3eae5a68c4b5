// Package identity says who makes a request.
package identity

import (
	"context"
	"time"
)

// User is someone as Kubernetes RBAC knows them.
type User struct {
	Name   string
	Groups []string
	// UID and Extra come only with a token of Kubernetes' own.
	UID   string
	Extra map[string][]string
	// Expires is zero if it is not known.
	Expires time.Time
}

// Method is a way to sign in.
type Method struct {
	Name, Label string
	// Password is true if it takes a name and a password, and false if it sends the browser elsewhere.
	Password bool
}

// Check returns the user behind a request's credentials, or nil if they are missing, wrong or out of date.
type Check func(context.Context) (*User, error)

type contextKey struct{}

// With returns a context for Caller.
func With(ctx context.Context, check Check) context.Context {
	return context.WithValue(ctx, contextKey{}, check)
}

// Caller checks the request's credentials anew, so that a stream can end with its session. It returns nil for nobody.
func Caller(ctx context.Context) (*User, error) {
	if check, found := ctx.Value(contextKey{}).(Check); found {
		return check(ctx)
	}
	return nil, nil
}
