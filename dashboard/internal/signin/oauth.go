package signin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/redact"
)

// clientConfig is the dashboard's registration with an OAuth 2.0 provider.
type clientConfig struct {
	ClientID         string `json:"clientID,omitempty"`
	ClientSecretFile string `json:"clientSecretFile,omitempty"`
	CAFile           string `json:"caFile,omitempty"`
}

// codeFlow is what OIDC, GitHub and GitLab share: the authorization code grant, with PKCE.
type codeFlow struct {
	config oauth2.Config
	client *http.Client
	// identify asks whose token it is.
	identify func(context.Context, *flow, *oauth2.Token) (*account, error)
}

func newCodeFlow(c clientConfig, secretRequired bool, routes string, dir folder) (*codeFlow, error) {
	if c.ClientID == "" {
		return nil, errors.New("clientID is required")
	}
	client, err := newClient(dir, c.CAFile)
	if err != nil {
		return nil, err
	}
	var secret string
	if secretRequired || c.ClientSecretFile != "" {
		if secret, err = dir.read("clientSecretFile", c.ClientSecretFile); err != nil {
			return nil, err
		}
	}
	return &codeFlow{client: client, config: oauth2.Config{ClientID: c.ClientID, ClientSecret: strings.TrimSpace(secret), RedirectURL: routes + "/callback"}}, nil
}

func (*codeFlow) answerMethod() string { return http.MethodGet }
func (*codeFlow) stateField() string   { return "state" }

func (c *codeFlow) begin(_ context.Context, f *flow) (string, error) { return c.authorizeURL(f), nil }

func (c *codeFlow) authorizeURL(f *flow, more ...oauth2.AuthCodeOption) string {
	return c.config.AuthCodeURL(f.State, append(more, oauth2.S256ChallengeOption(f.Verifier))...)
}

func (c *codeFlow) finish(ctx context.Context, f *flow, answer url.Values) (*account, error) {
	if reason := answer.Get("error"); reason != "" {
		outcome := unavailable
		if slices.Contains([]string{"access_denied", "consent_required", "interaction_required", "login_required"}, reason) {
			outcome = denied
		}
		return nil, outcome.because("the provider answered %q: %q", reason, answer.Get("error_description"))
	}
	if answer.Get("code") == "" {
		return nil, refused.because("the answer has no code")
	}
	// A provider's errors may repeat what it was sent.
	secrets := redact.New(c.config.ClientSecret, answer.Get("code"), f.Verifier)
	ctx = context.WithValue(ctx, oauth2.HTTPClient, c.client)
	token, err := c.config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(f.Verifier))
	if err != nil {
		return nil, secrets.Error(explainExchange(err))
	}
	secrets.Add(token.AccessToken)
	who, err := c.identify(ctx, f, token)
	return who, secrets.Error(err)
}

func explainExchange(err error) error {
	refusal, is := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !is:
		return fmt.Errorf("asking for a token: %w", err)
	case refusal.ErrorCode == "":
		// The library would add the body, which may hold a token.
		return fmt.Errorf("the token endpoint answered %s", access.StatusText(refusal.Response))
	case refusal.ErrorCode == "invalid_grant", refusal.ErrorCode == "bad_verification_code":
		return expired.because("the provider no longer accepts the code: %w", err)
	}
	return fmt.Errorf("the provider gave no token, so check clientID and the client secret: %w", err)
}

func (c *codeFlow) getJSON(ctx context.Context, address string, header map[string]string, into any) (http.Header, error) {
	body, answered, err := get(ctx, c.client, address, header)
	if err == nil && json.Unmarshal(body, into) != nil {
		err = fmt.Errorf("the answer of %s is not from the provider's API", address)
	}
	return answered, err
}

// membership lists the groups of a Git host to whose members sign-in is limited. Nil admits all.
type membership []string

// UnmarshalJSON takes null for an empty list, so that deleting the last entry does not admit all.
func (m *membership) UnmarshalJSON(data []byte) error {
	var names []string
	err := json.Unmarshal(data, &names)
	*m = append(membership{}, names...)
	return err
}

func (m membership) validate(field string) error {
	if m != nil && (len(m) == 0 || slices.Contains(m, "")) {
		return fmt.Errorf("%s must hold names, or be left out to let every account sign in", field)
	}
	return nil
}

// check ignores case, as the hosts do in these names.
func (m membership) check(who *account) error {
	if m == nil {
		return nil
	}
	for _, group := range who.groups {
		if slices.ContainsFunc(m, func(listed string) bool { return strings.EqualFold(listed, group) }) {
			return nil
		}
	}
	return refused.because("%q is a member of none of %q", who.name, []string(m))
}
