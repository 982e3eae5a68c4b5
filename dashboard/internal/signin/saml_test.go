package signin

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/crewjam/saml"
)

type keyPair struct {
	key         *rsa.PrivateKey
	certificate *x509.Certificate
}

func newKeyPair() keyPair {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	template := &x509.Certificate{NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour)}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		panic(err)
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		panic(err)
	}
	return keyPair{key, certificate}
}

var idpKeys, otherKeys = sync.OnceValue(newKeyPair), sync.OnceValue(newKeyPair)

// samlIDP is crewjam's identity provider, with ada signed in. It learns of the dashboard from its metadata.
type samlIDP struct {
	*httptest.Server
	saml.IdentityProvider
	reader *browser
	// edit changes an assertion before it is signed.
	edit func(*saml.IdpAuthnRequest) error
}

func startIDP(d *dashboard, edit func(*saml.IdpAuthnRequest) error) *samlIDP {
	p := &samlIDP{reader: d.browser(), edit: edit}
	routes := http.NewServeMux()
	routes.HandleFunc("/metadata", p.ServeMetadata)
	routes.HandleFunc("/sso", p.ServeSSO)
	routes.HandleFunc("/portal", func(w http.ResponseWriter, r *http.Request) {
		p.ServeIDPInitiated(w, r, d.URL+"/auth/idp/metadata", r.FormValue("RelayState"))
	})
	p.Server = httptest.NewUnstartedServer(routes)
	at := func(path string) url.URL {
		return url.URL{Scheme: "https", Host: p.Listener.Addr().String(), Path: path}
	}
	p.IdentityProvider = saml.IdentityProvider{
		Key: idpKeys().key, Certificate: idpKeys().certificate, SignatureMethod: rsaSHA256,
		MetadataURL: at("/metadata"), SSOURL: at("/sso"), ServiceProviderProvider: p, SessionProvider: p, AssertionMaker: p,
		OnError: func(_ http.ResponseWriter, _ *http.Request, _ int, err error) {
			d.t.Error("the identity provider:", err)
		},
	}
	p.StartTLS()
	d.t.Cleanup(p.Close)
	d.files["ca.pem"] = certificateOf(p.Server)
	return p
}

func (p *samlIDP) load(more string) *browser {
	return p.reader.load("providers: [{name: idp, saml: {metadataURL: %q, caFile: ca.pem, %s}}]", p.URL+"/metadata", more).browser()
}

func (p *samlIDP) GetServiceProvider(*http.Request, string) (*saml.EntityDescriptor, error) {
	answer, err := p.reader.try(http.MethodGet, p.reader.URL+"/auth/idp/metadata", "", "")
	if err != nil {
		return nil, err
	}
	metadata := &saml.EntityDescriptor{}
	return metadata, xml.Unmarshal([]byte(answer.body), metadata)
}

func (*samlIDP) GetSession(http.ResponseWriter, *http.Request, *saml.IdpAuthnRequest) *saml.Session {
	return &saml.Session{
		CreateTime: time.Now(), NameID: "ada@example.com", NameIDFormat: string(saml.EmailAddressNameIDFormat), UserName: "ada", Groups: []string{"staff", "faculty"},
		CustomAttributes: []saml.Attribute{
			{Name: "groups", Values: []saml.AttributeValue{{Value: "ops"}, {Value: "system:masters"}}},
			{Name: "groups", Values: []saml.AttributeValue{{Value: "dev"}}},
			{Name: "hobbies", FriendlyName: "groups", Values: []saml.AttributeValue{{Value: "admins"}}},
		},
	}
}

func (p *samlIDP) MakeAssertion(request *saml.IdpAuthnRequest, session *saml.Session) error {
	if err := (saml.DefaultAssertionMaker{}).MakeAssertion(request, session); err != nil || p.edit == nil {
		return err
	}
	return p.edit(request)
}

// samlAnswer returns the form that the identity provider's page would post.
func (b *browser) samlAnswer() url.Values {
	b.t.Helper()
	return b.get(b.login("idp", "/apps").location).form()
}

func (b *browser) postSAML(answer url.Values) page {
	b.t.Helper()
	return b.post(b.URL+"/auth/idp/callback", answer)
}

func responseOf(t *testing.T, answer url.Values) string {
	response, err := base64.StdEncoding.DecodeString(answer.Get("SAMLResponse"))
	must(t, err)
	return string(response)
}

func TestSAML(t *testing.T) {
	t.Parallel()
	for _, serve := range []func(http.Handler) *httptest.Server{httptest.NewTLSServer, httptest.NewServer} {
		d := serveDashboard(t, serve)
		b := startIDP(d, nil).load("")
		start := b.login("idp", "/apps")
		cookie := start.cookies[0]
		if cookie.SameSite != http.SameSiteNoneMode || !cookie.Secure || !cookie.HttpOnly {
			t.Errorf("this would not come with a POST from another site: %s", cookie)
		}
		answer := b.get(start.location).form()
		equal(t, "the destination", b.postSAML(answer).location, "/apps")
		b.is("idp:ada@example.com", "idp:dev", "idp:ops")

		again := d.holding(cookie)
		again.failed(again.postSAML(answer), expired, "already been used")
	}
}

func TestSAMLWithKeysAttributesAndAMetadataFile(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	end := time.Now().Add(time.Hour).Truncate(time.Second)
	p := startIDP(d, func(r *saml.IdpAuthnRequest) error {
		r.Assertion.AuthnStatements[0].SessionNotOnOrAfter = &end
		return nil
	})
	p.WantAuthnRequestsSigned = true
	d.files["idp.xml"] = utf16File(`<?xml version="1.0" encoding="utf-16"?>` + "\r\n" + p.reader.get(p.URL+"/metadata").body)
	d.files["sp.crt"] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: otherKeys().certificate.Raw}))
	d.files["sp.key"] = string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(otherKeys().key)}))
	b := d.load(`providers: [{name: idp, saml: {metadataFile: idp.xml, entityID: "urn:winch", certFile: sp.crt, keyFile: sp.key,
  usernameAttribute: uid, groupsAttribute: "urn:oid:1.3.6.1.4.1.5923.1.1.1.1"}}]`).browser()
	equal(t, "the metadata has the entity ID", strings.Contains(b.get(d.URL+"/auth/idp/metadata").body, `entityID="urn:winch"`), true)
	answer := b.samlAnswer()
	equal(t, "the assertion is encrypted", strings.Contains(responseOf(t, answer), "EncryptedAssertion"), true)
	b.postSAML(answer)
	b.is("idp:ada", "idp:faculty", "idp:staff")
	equal(t, "the expiry", b.user().Expires.Unix(), end.Unix())
}

func TestSAMLAnswersThatAreRefused(t *testing.T) {
	t.Parallel()
	past := time.Now().Add(-time.Hour)
	signature := regexp.MustCompile(`(?s)<ds:Signature[ >].*?</ds:Signature>`)
	for name, c := range map[string]struct {
		settings string
		before   func(*saml.Assertion)
		signer   func(*saml.IdentityProvider)
		after    func(string) string
		code     code
		cause    string
	}{
		"another audience":  {before: func(a *saml.Assertion) { a.Conditions.AudienceRestrictions[0].Audience.Value = "urn:other" }, cause: "AudienceRestriction"},
		"no audience":       {before: func(a *saml.Assertion) { a.Conditions.AudienceRestrictions = nil }, cause: "AudienceRestriction"},
		"another issuer":    {before: func(a *saml.Assertion) { a.Issuer.Value = "urn:other" }, cause: "issuer is not"},
		"another recipient": {before: func(a *saml.Assertion) { a.Subject.SubjectConfirmations[0].SubjectConfirmationData.Recipient += "2" }, cause: "Recipient"},
		"expired":           {before: func(a *saml.Assertion) { a.Conditions.NotOnOrAfter = past }, code: expired, cause: "is expired"},
		"an ended session":  {before: func(a *saml.Assertion) { a.AuthnStatements[0].SessionNotOnOrAfter = &past }, code: expired, cause: "has ended"},
		"a transient name":  {before: func(a *saml.Assertion) { a.Subject.NameID.Format = string(saml.TransientNameIDFormat) }, cause: "transient"},
		"a system user":     {before: func(a *saml.Assertion) { a.Subject.NameID.Value = "system:admin" }, cause: "Kubernetes' own"},
		"several names":     {settings: "usernameAttribute: eduPersonAffiliation", cause: "has 2 values"},
		"another key":       {signer: func(p *saml.IdentityProvider) { p.Key, p.Certificate = otherKeys().key, otherKeys().certificate }, cause: "signature"},
		"SHA-1":             {signer: func(p *saml.IdentityProvider) { p.SignatureMethod = "http://www.w3.org/2000/09/xmldsig#rsa-sha1" }, cause: "SHA-1"},
		"changed":           {after: func(response string) string { return strings.ReplaceAll(response, "ada@", "eve@") }, cause: "signature"},
		"unsigned":          {after: func(response string) string { return signature.ReplaceAllString(response, "") }, cause: "signature"},
		"no XML":            {after: func(string) string { return "" }, cause: "invalid xml"},
		"too long":          {after: func(response string) string { return response + strings.Repeat(" ", maxAnswer*3/4) }, cause: "too large"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := startIDP(newDashboard(t), func(r *saml.IdpAuthnRequest) error {
				if c.before != nil {
					c.before(r.Assertion)
				}
				if c.signer != nil {
					c.signer(r.IDP)
				}
				return nil
			}).load(c.settings)
			answer := b.samlAnswer()
			if c.after != nil {
				answer.Set("SAMLResponse", base64.StdEncoding.EncodeToString([]byte(c.after(responseOf(t, answer)))))
			}
			b.failed(b.postSAML(answer), cmp.Or(c.code, refused), c.cause)
		})
	}
}

func TestSAMLTakesOnlyAnswersToThisBrowsersRequest(t *testing.T) {
	t.Parallel()
	d := newDashboard(t)
	p := startIDP(d, nil)
	b := p.load("")
	anothers := d.browser().samlAnswer()
	b.failed(b.postSAML(anothers), expired, "no cookie")
	for _, answer := range []url.Values{anothers, b.get(p.URL + "/portal").form()} {
		answer.Set("RelayState", b.samlAnswer().Get("RelayState"))
		b.failed(b.postSAML(answer), refused, "InResponseTo")
	}
}

func TestSAMLProviderSaysNoOrIsDown(t *testing.T) {
	t.Parallel()
	p := startIDP(newDashboard(t), func(*saml.IdpAuthnRequest) error {
		return &saml.StatusError{TopLevel: saml.StatusResponder, SecondLevel: saml.StatusRequestDenied}
	})
	b := p.load("")
	b.failed(b.postSAML(b.samlAnswer()), denied, "status:Responder")
	b.load("providers: [{name: idp, saml: {metadataURL: %q, caFile: ca.pem}}]", p.URL+"/absent")
	b.failed(b.login("idp", ""), unavailable, "404")
	equal(t, "the status of our own metadata", b.get(b.URL+"/auth/idp/metadata").status, http.StatusOK)
}
