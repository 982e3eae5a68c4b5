package signin

import (
	"cmp"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"github.com/crewjam/saml"
	"github.com/crewjam/saml/samlsp"

	"github.com/winchcd/winch/internal/text"
)

const (
	rsaSHA256 = "http://www.w3.org/2001/04/xmldsig-more#rsa-sha256"
	// rememberedAssertions is far more than arrive in the minutes for which one is valid.
	rememberedAssertions = 50_000
)

type samlConfig struct {
	MetadataURL       string `json:"metadataURL,omitempty"`
	MetadataFile      string `json:"metadataFile,omitempty"`
	CAFile            string `json:"caFile,omitempty"`
	EntityID          string `json:"entityID,omitempty"`
	CertFile          string `json:"certFile,omitempty"`
	KeyFile           string `json:"keyFile,omitempty"`
	UsernameAttribute string `json:"usernameAttribute,omitempty"`
	GroupsAttribute   string `json:"groupsAttribute,omitempty"`
}

type samlProvider struct {
	// own lacks the identity provider's metadata.
	own                                saml.ServiceProvider
	metadata                           discovered[saml.EntityDescriptor]
	usernameAttribute, groupsAttribute string
}

func newSAML(c *samlConfig, routes string, dir folder) (*samlProvider, error) {
	base, err := url.Parse(routes)
	if err != nil {
		return nil, err
	}
	p := &samlProvider{usernameAttribute: c.UsernameAttribute, groupsAttribute: cmp.Or(c.GroupsAttribute, "groups"), own: saml.ServiceProvider{
		EntityID: c.EntityID, MetadataURL: *base.JoinPath("metadata"), AcsURL: *base.JoinPath("callback"),
		AssertionConsumerServiceBindings: []string{saml.HTTPPostBinding},
		AuthnNameIDFormat:                saml.UnspecifiedNameIDFormat,
		// It is usually uploaded once, and must not run out.
		MetadataOmitValidUntil:      true,
		RejectSHA1Signatures:        true,
		RequireSignedResponseForCBC: true,
		ReplayCache:                 samlsp.NewMemoryReplayCache(rememberedAssertions),
	}}
	if p.metadata.fetch, err = c.metadataSource(dir); err != nil {
		return nil, err
	}
	if c.CertFile == "" && c.KeyFile == "" {
		return p, nil
	}
	return p, p.readKeyPair(c, dir)
}

func (p *samlProvider) readKeyPair(c *samlConfig, dir folder) error {
	certificate, err := dir.read("certFile", c.CertFile)
	if err != nil {
		return err
	}
	key, err := dir.read("keyFile", c.KeyFile)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		return fmt.Errorf("certFile and keyFile: %w", err)
	}
	private, isRSA := pair.PrivateKey.(*rsa.PrivateKey)
	if !isRSA {
		return errors.New("keyFile must hold an RSA key, since assertions are encrypted to no other kind")
	}
	p.own.Key, p.own.Certificate, p.own.SignatureMethod = private, pair.Leaf, rsaSHA256
	return nil
}

func (c *samlConfig) metadataSource(dir folder) (func(context.Context) (*saml.EntityDescriptor, error), error) {
	if (c.MetadataURL == "") == (c.MetadataFile == "") {
		return nil, errors.New("metadataURL or metadataFile is required, and not both")
	}
	if c.MetadataFile != "" {
		content, err := dir.read("metadataFile", c.MetadataFile)
		if err != nil {
			return nil, err
		}
		metadata, err := parseMetadata("metadataFile", []byte(content))
		return func(context.Context) (*saml.EntityDescriptor, error) { return metadata, nil }, err
	}
	if _, err := parseURL("metadataURL", c.MetadataURL); err != nil {
		return nil, err
	}
	client, err := newClient(dir, c.CAFile)
	return func(ctx context.Context) (*saml.EntityDescriptor, error) {
		content, _, err := get(ctx, client, c.MetadataURL, nil)
		if err != nil {
			return nil, fmt.Errorf("metadataURL: %w", err)
		}
		return parseMetadata("metadataURL", content)
	}, err
}

// xmlDeclaration may still say UTF-16 after the text has been decoded.
var xmlDeclaration = regexp.MustCompile(`^\s*<\?xml[^>]*\?>`)

func parseMetadata(field string, content []byte) (*saml.EntityDescriptor, error) {
	content, err := text.Decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	metadata, err := samlsp.ParseMetadata(xmlDeclaration.ReplaceAll(content, nil))
	if err != nil {
		return nil, fmt.Errorf("%s has no SAML metadata: %w", field, err)
	}
	location := (&saml.ServiceProvider{IDPMetadata: metadata}).GetSSOBindingLocation(saml.HTTPRedirectBinding)
	if _, err := parseURL("a SingleSignOnService with the HTTP-Redirect binding", location); err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return metadata, nil
}

func (p *samlProvider) serveMetadata(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/samlmetadata+xml")
	_ = xml.NewEncoder(w).Encode(p.own.Metadata()) // It fails only if the client has gone.
}

func (*samlProvider) answerMethod() string { return http.MethodPost }
func (*samlProvider) stateField() string   { return "RelayState" }

func (p *samlProvider) serviceProvider(ctx context.Context) (*saml.ServiceProvider, error) {
	sp := p.own
	var err error
	sp.IDPMetadata, err = p.metadata.get(ctx)
	return &sp, err
}

// requestID ties the signed answer to the browser that holds the flow. An XML ID cannot start with a digit.
func requestID(f *flow) string { return "id-" + f.Nonce }

func (p *samlProvider) begin(ctx context.Context, f *flow) (string, error) {
	sp, err := p.serviceProvider(ctx)
	if err != nil {
		return "", err
	}
	request, err := sp.MakeAuthenticationRequest(sp.GetSSOBindingLocation(saml.HTTPRedirectBinding), saml.HTTPRedirectBinding, saml.HTTPPostBinding)
	if err != nil {
		return "", err
	}
	request.ID = requestID(f)
	target, err := request.Redirect(f.State, sp)
	if err != nil {
		return "", err
	}
	return target.String(), nil
}

func (p *samlProvider) finish(ctx context.Context, f *flow, answer url.Values) (*account, error) {
	sp, err := p.serviceProvider(ctx)
	if err != nil {
		return nil, err
	}
	response, err := base64.StdEncoding.DecodeString(answer.Get("SAMLResponse"))
	if err != nil {
		return nil, refused.because("SAMLResponse: %w", err)
	}
	assertion, err := sp.ParseXMLResponse(response, []string{requestID(f)}, sp.AcsURL)
	if invalid, is := errors.AsType[*saml.InvalidResponseError](err); is {
		err = invalid.PrivateErr
	}
	switch _, turnedAway := errors.AsType[saml.ErrBadStatus](err); {
	case turnedAway:
		return nil, denied.because("the provider answered with the status %w", err)
	case errors.Is(err, saml.ErrExpired), errors.Is(err, saml.ErrAssertionReplayed):
		return nil, expired.because("SAMLResponse: %w", err)
	case err != nil:
		return nil, refused.because("SAMLResponse: %w", err)
	}
	return p.account(assertion)
}

func (p *samlProvider) account(assertion *saml.Assertion) (*account, error) {
	who := &account{groups: attributeValues(assertion, p.groupsAttribute)}
	switch id := assertion.Subject.NameID; {
	case p.usernameAttribute != "":
		names := attributeValues(assertion, p.usernameAttribute)
		if len(names) != 1 {
			return nil, refused.because("the assertion has %d values of %q, and usernameAttribute needs one", len(names), p.usernameAttribute)
		}
		who.name = names[0]
	case id == nil || id.Format == string(saml.TransientNameIDFormat):
		return nil, refused.because("the NameID is missing or transient, so no role can be bound to it: have the provider send another, or set usernameAttribute")
	default:
		who.name = id.Value
	}
	for _, statement := range assertion.AuthnStatements {
		if end := statement.SessionNotOnOrAfter; end != nil && (who.until.IsZero() || end.Before(who.until)) {
			who.until = *end
		}
	}
	return who, nil
}

// attributeValues goes by FriendlyName only if no attribute has that Name. Some providers repeat an attribute for each value.
func attributeValues(assertion *saml.Assertion, name string) []string {
	var named, friendly []string
	for _, statement := range assertion.AttributeStatements {
		for _, attribute := range statement.Attributes {
			for _, value := range attribute.Values {
				switch name {
				case attribute.Name:
					named = append(named, value.Value)
				case attribute.FriendlyName:
					friendly = append(friendly, value.Value)
				}
			}
		}
	}
	if named != nil {
		return named
	}
	return friendly
}
