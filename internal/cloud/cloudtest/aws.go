package cloudtest

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

const (
	// AWSRegion is the only region.
	AWSRegion   = "eu-west-1"
	awsAudience = "sts.amazonaws.com"
	awsTime     = "20060102T150405Z"
	// awsSkew is how long a signature is good for.
	awsSkew = 15 * time.Minute
)

var (
	awsSessionName   = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)
	awsAuthorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/.*SignedHeaders=([^,]+)`)
)

// SetAWSKeys makes STS give a role these keys, such as ones that a real MinIO accepts.
func (c *Cloud) SetAWSKeys(role string, keys aws.Credentials) {
	c.with(role, func(p *principal) { p.awsKeys = &keys })
}

func (c *Cloud) issueKeys(role string) aws.Credentials {
	session, expires := c.issue(role, "aws session")
	keys := aws.Credentials{AccessKeyID: "ASIA" + rand.Text(), SecretAccessKey: SecretPrefix + rand.Text(), SessionToken: session}
	c.with(role, func(p *principal) {
		if p.awsKeys != nil {
			keys = *p.awsKeys
		}
		keys.Expires = expires
		c.grants[keys.AccessKeyID] = grant{principal: role, audience: "aws", expires: expires, keys: keys}
	})
	return keys
}

// AWSSTS is the stand-in for STS, to Handle under a further name.
func (c *Cloud) AWSSTS() http.Handler { return http.HandlerFunc(c.awsSTS) }

// TrustAWSRole lets one role assume another.
func (c *Cloud) TrustAWSRole(role, caller string) {
	c.with(role, func(p *principal) { p.subjects[caller] = true })
}

// awsSTS serves AssumeRoleWithWebIdentity and AssumeRole.
func (c *Cloud) awsSTS(w http.ResponseWriter, r *http.Request) {
	subject, action := c.AWSCaller(r, "sts", AWSRegion), r.PostFormValue("Action")
	role := r.PostFormValue("RoleArn")
	if action != "AssumeRole" {
		subject = c.subjectOf(r.Context(), r.PostFormValue("WebIdentityToken"), awsAudience)
	}
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `<ErrorResponse><Error><Code>%s</Code><Message>%secho</Message></Error></ErrorResponse>`, code, SecretPrefix)
	}
	switch {
	case action != "AssumeRoleWithWebIdentity" && action != "AssumeRole" || !awsSessionName.MatchString(r.PostFormValue("RoleSessionName")):
		refuse(http.StatusBadRequest, "ValidationError")
	case subject == "":
		refuse(http.StatusBadRequest, "InvalidIdentityToken")
	case !c.trusts(role, subject):
		refuse(http.StatusForbidden, "AccessDenied")
	default:
		keys := c.issueKeys(role)
		fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId>`+
			`<SecretAccessKey>%s</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials>`+
			`</%[1]sResult></%[1]sResponse>`,
			action, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, keys.Expires.UTC().Format(time.RFC3339Nano))
	}
}

// PodIdentityEnv follows Env, to give a process its AWS role by EKS Pod Identity in place of IRSA.
func (c *Cloud) PodIdentityEnv() []string {
	return []string{
		"AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_ROLE_ARN=",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=" + c.metadata.URL + "/v1/credentials", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=" + c.path("aws-token"),
	}
}

func (c *Cloud) podIdentityAgent(w http.ResponseWriter, r *http.Request) {
	if !c.trusts(OwnAWSRole, c.subjectOf(r.Context(), r.Header.Get("Authorization"), awsAudience)) {
		reply(w, http.StatusBadRequest, object{"code": "InvalidTokenException"})
		return
	}
	keys := c.issueKeys(OwnAWSRole)
	reply(w, http.StatusOK, object{"AccessKeyId": keys.AccessKeyID, "SecretAccessKey": keys.SecretAccessKey, "Token": keys.SessionToken, "Expiration": keys.Expires})
}

// AWSRoleOf returns the role that current keys belong to, or "".
func (c *Cloud) AWSRoleOf(keys aws.Credentials) string {
	if g := c.grantOf(keys.AccessKeyID, "aws"); g.keys.SecretAccessKey == keys.SecretAccessKey && g.keys.SessionToken == keys.SessionToken {
		return g.principal
	}
	return ""
}

// AWSCaller checks a request's Signature Version 4 by signing it again, and returns the signer's role, or "".
func (c *Cloud) AWSCaller(r *http.Request, service, region string) string {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	parts := awsAuthorization.FindStringSubmatch(r.Header.Get("Authorization"))
	at, err := time.Parse(awsTime, r.Header.Get("X-Amz-Date"))
	if parts == nil || err != nil || time.Since(at).Abs() > awsSkew {
		return ""
	}
	again := &http.Request{Method: r.Method, URL: r.URL, Host: r.Host, Header: http.Header{}, ContentLength: r.ContentLength}
	for name := range strings.SplitSeq(parts[2], ";") {
		if name != "host" && name != "content-length" {
			again.Header.Set(name, r.Header.Get(name))
		}
	}
	g := c.grantOf(parts[1], "aws")
	err = v4.NewSigner().SignHTTP(r.Context(), g.keys, again, fmt.Sprintf("%x", sha256.Sum256(body)), service, region, at)
	if err != nil || again.Header.Get("Authorization") != r.Header.Get("Authorization") || r.Header.Get("X-Amz-Security-Token") != g.keys.SessionToken {
		return ""
	}
	return g.principal
}
