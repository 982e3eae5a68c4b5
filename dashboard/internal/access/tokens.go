package access

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/winchcd/winch/dashboard/internal/identity"
)

// TokenAudience makes a token good for the dashboard and for nothing else.
const TokenAudience = "winch-dashboard"

// Bearer returns whom the cluster takes a token for, or nil.
func Bearer(ctx context.Context, api authentication.AuthenticationV1Interface, token string) (*identity.User, error) {
	for _, audiences := range [][]string{nil, {TokenAudience}} {
		review, err := api.TokenReviews().Create(ctx,
			&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: audiences}}, metav1.CreateOptions{})
		if err != nil {
			return nil, fmt.Errorf("asking the cluster about a token: %w", err)
		}
		if review.Status.Authenticated && review.Status.User.Username != "" {
			return userOf(review.Status.User), nil
		}
	}
	return nil, nil
}

// Self returns whom the cluster takes a client for.
func Self(ctx context.Context, api authentication.AuthenticationV1Interface) (*identity.User, error) {
	review, err := api.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("asking the cluster who you are: %w", err)
	}
	return userOf(review.Status.UserInfo), nil
}

func userOf(info authenticationv1.UserInfo) *identity.User {
	user := &identity.User{Name: info.Username, Groups: info.Groups, UID: info.UID, Extra: map[string][]string{}}
	for key, values := range info.Extra {
		user.Extra[key] = values
	}
	return user
}
