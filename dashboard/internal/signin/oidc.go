package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

type oidcConfig struct {
	clientConfig
	Issuer        string   `json:"issuer,omitempty"`
	Scopes        []string `json:"scopes,omitempty"`
	UsernameClaim string   `json:"usernameClaim,omitempty"`
	GroupsClaim   string   `json:"groupsClaim,omitempty"`
}

type oidcProvider struct {
	// This one has no endpoints. Each discovery makes one that does.
	*codeFlow
	issuer, usernameClaim, groupsClaim string
	discovery                          discovered[codeFlow]
}

func newOIDC(c *oidcConfig, routes string, dir folder) (*oidcProvider, error) {
	if _, err := parseBaseURL("issuer", c.Issuer); err != nil {
		return nil, err
	}
	registered, err := newCodeFlow(c.clientConfig, false, routes, dir)
	if err != nil {
		return nil, err
	}
	registered.config.Scopes = c.Scopes
	o := &oidcProvider{codeFlow: registered, issuer: c.Issuer, usernameClaim: cmp.Or(c.UsernameClaim, "email"), groupsClaim: cmp.Or(c.GroupsClaim, "groups")}
	o.discovery.fetch = o.discover
	return o, nil
}

func (o *oidcProvider) discover(ctx context.Context) (*codeFlow, error) {
	ctx = oidc.ClientContext(ctx, o.client)
	issuer, err := oidc.NewProvider(ctx, o.issuer)
	// Providers differ on a last slash, and some have changed their minds between releases.
	if other, is := errors.AsType[*oidc.IssuerMismatchError](err); is && strings.TrimSuffix(other.Discovered, "/") == strings.TrimSuffix(o.issuer, "/") {
		issuer, err = oidc.NewProvider(ctx, other.Discovered)
	}
	var offers struct {
		Scopes []string `json:"scopes_supported"`
	}
	if err == nil {
		err = issuer.Claims(&offers)
	}
	if err == nil {
		_, err = parseURL("its authorization_endpoint", issuer.Endpoint().AuthURL)
	}
	if err != nil {
		return nil, fmt.Errorf("discovering %s: %w", o.issuer, err)
	}
	found := &codeFlow{client: o.client, config: oauth2.Config{
		ClientID: o.config.ClientID, ClientSecret: o.config.ClientSecret, RedirectURL: o.config.RedirectURL,
		Endpoint: issuer.Endpoint(), Scopes: o.scopes(offers.Scopes),
	}}
	if o.config.ClientSecret == "" {
		found.config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	found.identify = func(ctx context.Context, f *flow, token *oauth2.Token) (*account, error) {
		return o.account(ctx, issuer, f, token)
	}
	return found, nil
}

func (o *oidcProvider) scopes(offered []string) []string {
	scopes := o.config.Scopes
	if scopes == nil {
		scopes = []string{"email", "profile"}
		// It is no standard scope, and some providers refuse those that they do not know.
		if slices.Contains(offered, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	if slices.Contains(scopes, oidc.ScopeOpenID) {
		return scopes
	}
	return append([]string{oidc.ScopeOpenID}, scopes...)
}

func (o *oidcProvider) begin(ctx context.Context, f *flow) (string, error) {
	found, err := o.discovery.get(ctx)
	if err != nil {
		return "", err
	}
	return found.authorizeURL(f, oidc.Nonce(f.Nonce)), nil
}

func (o *oidcProvider) finish(ctx context.Context, f *flow, answer url.Values) (*account, error) {
	found, err := o.discovery.get(ctx)
	if err != nil {
		return nil, err
	}
	return found.finish(ctx, f, answer)
}

type claims map[string]any

func (o *oidcProvider) account(ctx context.Context, issuer *oidc.Provider, f *flow, token *oauth2.Token) (*account, error) {
	signed, err := o.verify(ctx, issuer, f, token)
	if err != nil {
		return nil, err
	}
	var asked claims
	if (signed[o.usernameClaim] == nil || signed[o.groupsClaim] == nil) && issuer.UserInfoEndpoint() != "" {
		info, err := issuer.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err == nil {
			err = info.Claims(&asked)
		}
		if err != nil {
			return nil, fmt.Errorf("asking for userinfo: %w", err)
		}
		if signed["sub"] != info.Subject {
			return nil, refused.because("userinfo is about the subject %q, and the ID token about %q", info.Subject, signed["sub"])
		}
	}
	claim := func(name string) any {
		if value := signed[name]; value != nil {
			return value
		}
		return asked[name]
	}
	name, isText := claim(o.usernameClaim).(string)
	if !isText {
		return nil, refused.because("the provider gave no claim %q with text: check scopes and usernameClaim", o.usernameClaim)
	}
	email, _ := claim("email").(string)
	if strings.EqualFold(name, email) && (signed.doubtEmail() || asked.doubtEmail()) {
		return nil, refused.because("the provider has not verified the email %q", name)
	}
	groups, areText := texts(claim(o.groupsClaim))
	if !areText {
		return nil, refused.because("the claim %q is neither text nor a list of texts: check groupsClaim", o.groupsClaim)
	}
	return &account{name: name, groups: groups}, nil
}

func (o *oidcProvider) verify(ctx context.Context, issuer *oidc.Provider, f *flow, token *oauth2.Token) (claims, error) {
	raw, _ := token.Extra("id_token").(string)
	if raw == "" {
		return nil, refused.because("the provider gave no ID token")
	}
	id, err := issuer.Verifier(&oidc.Config{ClientID: o.config.ClientID}).Verify(ctx, raw)
	var signed claims
	if err == nil {
		err = id.Claims(&signed)
	}
	switch {
	// The library keeps only the text of this error.
	case err != nil && strings.Contains(err.Error(), "fetching keys"):
		return nil, err
	case err != nil:
		return nil, refused.because("the ID token: %w", err)
	case id.Nonce != f.Nonce:
		return nil, refused.because("the ID token has the nonce of another sign-in")
	case id.Subject == "":
		return nil, refused.because("the ID token has no subject")
	case len(id.Audience) > 1 && signed["azp"] != nil && signed["azp"] != o.config.ClientID:
		return nil, refused.because("the ID token was issued to the client %q", signed["azp"])
	}
	return signed, nil
}

// doubtEmail is false if the claim is absent. Some providers send it as text.
func (c claims) doubtEmail() bool {
	verified := c["email_verified"]
	return verified != nil && verified != true && verified != "true"
}

// texts takes one text for a list of one, as providers send a single group.
func texts(value any) (all []string, areText bool) {
	list, isList := value.([]any)
	if !isList && value != nil {
		list = []any{value}
	}
	for _, item := range list {
		one, isText := item.(string)
		if !isText {
			return nil, false
		}
		all = append(all, one)
	}
	return all, true
}
