package cloud

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/winchcd/winch/internal/access"
)

const maxAnswerSize = 1 << 20

// errorCodes find the name of an error in an answer, the most exact first. The rest may echo a token.
var errorCodes = []*regexp.Regexp{
	regexp.MustCompile(`(AADSTS\d{1,10})`),
	regexp.MustCompile(`"(?:__type|error|status|code)":\s*"([A-Za-z_]{1,60})"`),
}

// proxyFor keeps the object's proxy to what it cannot read. Metadata services
// speak plain HTTP, and answer with the controller's credentials.
func (id Identity) proxyFor(request *http.Request) *url.URL {
	if id.proxy == "" || request.URL.Scheme != "https" {
		return nil
	}
	proxy, _ := url.Parse(id.proxy) // It was printed from a URL.
	return proxy
}

// VerifyTLS refuses an object's own authorities. With those and a proxy or a DNS name, its author could pose as the cloud.
func VerifyTLS(tls access.TLS) error {
	if tls.SkipsVerification() {
		return fmt.Errorf("%s would let another server pose as the cloud, %w", access.SkipVerifyKey, ErrRefused)
	}
	if tls.WithoutClientCertificate() != (access.TLS{}) {
		return fmt.Errorf("a ca.crt would let another server pose as the cloud, %w", ErrRefused)
	}
	return nil
}

// exchange carries the requests of one fetch. It trusts only the system's authorities,
// follows no redirect, and bounds answers.
type exchange struct {
	id Identity
	// refusal describes the last answer, if that was not a success.
	refusal atomic.Pointer[error]
	last    atomic.Pointer[received]
}

type received struct{ host, body string }

func (x *exchange) client() *http.Client {
	return &http.Client{Transport: x, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (x *exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	x.refusal.Store(nil)
	response, err := x.id.broker.connections.Transport(access.Route{Proxy: x.id.proxyFor(request)}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerSize+1))
	if err != nil {
		return nil, err
	}
	if len(body) > maxAnswerSize {
		return nil, fmt.Errorf("the answer is larger than %d bytes", maxAnswerSize)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := fmt.Errorf("%s answered %s", request.URL.Host, access.StatusText(response))
		for _, pattern := range errorCodes {
			if code := pattern.FindSubmatch(body); code != nil {
				refusal = fmt.Errorf("%w (%s)", refusal, code[1])
				break
			}
		}
		x.refusal.Store(&refusal)
	}
	x.last.Store(&received{request.URL.Host, string(bytes.TrimSpace(body))})
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// explain replaces a library's error, if a refusal caused it or it quotes an answer, which may hold a token.
func (x *exchange) explain(err error) error {
	if refusal := x.refusal.Load(); refusal != nil {
		return *refusal
	}
	if last := x.last.Load(); err != nil && last != nil && last.body != "" && strings.Contains(err.Error(), last.body) {
		return unexpectedAnswer(last.host)
	}
	return err
}

func unexpectedAnswer(host string) error {
	return fmt.Errorf("%s did not answer with the expected JSON", host)
}

// Call sends a request to one of a cloud's own hosts, and decodes the JSON answer.
func (id Identity) Call(request *http.Request, answer any) error {
	x := &exchange{id: id}
	response, err := x.client().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := x.explain(nil); err != nil {
		return err
	}
	if json.NewDecoder(response.Body).Decode(answer) != nil {
		return unexpectedAnswer(request.URL.Host)
	}
	return nil
}

// checkAnnotation keeps a tenant's text out of a request unless it has the documented form.
func checkAnnotation(name, value string, form *regexp.Regexp, example string) error {
	switch {
	case value == "":
		return fmt.Errorf("it has no annotation %s", name)
	case !form.MatchString(value):
		return fmt.Errorf("its annotation %s must have the form %s", name, example)
	}
	return nil
}
