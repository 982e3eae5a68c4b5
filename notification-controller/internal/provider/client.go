package provider

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/redact"
)

const (
	userAgent = "winch-notification-controller"
	maxReply  = 1 << 20
	// shortestSecretPart keeps words such as "api" and "services" from being masked as parts of an address.
	shortestSecretPart = 9
)

var errNoAddress = errors.New("it has no address: set spec.address, or address in its Secret")

// client makes one Provider's requests, and keeps its secrets out of what it reports.
type client struct {
	Settings
	secrets *redact.Values
}

func newClient(settings Settings) *client {
	c := &client{Settings: settings, secrets: redact.New(settings.Token, settings.Password, settings.Address)}
	for _, value := range settings.Headers {
		_, credentials, _ := strings.Cut(value, " ")
		c.secrets.Add(value, credentials)
	}
	if proxy := settings.Proxy; proxy != nil {
		c.secrets.Add(proxy.Host)
		if password, has := proxy.User.Password(); has {
			c.basicAuth(proxy.User.Username(), password)
		}
	}
	// A server's error page often repeats the path that it was asked for.
	if address, err := url.Parse(settings.Address); err == nil {
		password, _ := address.User.Password()
		c.secrets.Add(password, address.Host, address.Hostname(), address.RawQuery)
		for part := range strings.FieldsFuncSeq(address.Path+"?"+address.RawQuery, func(r rune) bool { return strings.ContainsRune("/?&=", r) }) {
			if decoded, _ := url.QueryUnescape(part); len(part) >= shortestSecretPart {
				c.secrets.Add(part, decoded)
			}
		}
	}
	return c
}

// address returns the Provider's address, which must be an HTTP or HTTPS URL.
func (c *client) address() (*url.URL, error) {
	if c.Address == "" {
		return nil, errNoAddress
	}
	address, err := url.Parse(c.Address)
	if err != nil || !access.IsHTTP(address) {
		return nil, errors.New("its address is not an http:// or https:// URL")
	}
	return address, nil
}

// basicAuth returns the value of an Authorization header.
func (c *client) basicAuth(username, password string) string {
	credentials := access.BasicToken(username, password)
	c.secrets.Add(credentials, password)
	return "Basic " + credentials
}

// request is one call to a service.
type request struct {
	// method defaults to POST.
	method string
	url    string
	// header takes the place of the Provider's headers of the same names. Empty values are left out.
	header map[string]string
	// body is sent as JSON, unless it is nil. A []byte is JSON already.
	body any
}

// reply is what a service answered.
type reply struct {
	code   int
	header http.Header
	body   []byte
	// answer is the status and the start of the body, fit to be shown.
	answer string
}

// post sends body as JSON, and returns the answer of a service that needs only its status looked at.
func (c *client) post(ctx context.Context, url string, header map[string]string, body any) (string, error) {
	answered, err := c.do(ctx, request{url: url, header: header, body: body})
	return answered.answer, err
}

// do makes a request. A status other than 2xx is an *Error, and comes with the reply.
func (c *client) do(ctx context.Context, call request) (reply, error) {
	outgoing, err := c.prepare(ctx, call)
	if err != nil {
		return reply{}, err
	}
	response, err := c.Transport.RoundTrip(outgoing)
	if err != nil {
		return reply{}, unreached(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
	// The status is the verdict. Sending again over a broken body would repeat a message that was taken.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReply))
	answered := reply{code: response.StatusCode, header: response.Header, body: body, answer: access.StatusText(response)}
	// What a GET returns is never shown, since a read is how an internal service would be spied on.
	if quote := c.quote(body); quote != "" && outgoing.Method != http.MethodGet {
		answered.answer += ": " + quote
	}
	if response.StatusCode/100 != 2 {
		return answered, refused(answered)
	}
	return answered, nil
}

func (c *client) prepare(ctx context.Context, call request) (*http.Request, error) {
	body, isJSON := call.body.([]byte)
	if !isJSON && call.body != nil {
		var err error
		if body, err = marshal(call.body); err != nil {
			return nil, &Error{Message: "the message cannot be written as JSON", Permanent: true}
		}
	}
	outgoing, err := http.NewRequestWithContext(ctx, cmp.Or(call.method, http.MethodPost), call.url, bytes.NewReader(body))
	if err != nil {
		return nil, &Error{Message: "the address cannot be requested", Permanent: true}
	}
	outgoing.Header.Set("User-Agent", userAgent)
	if body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if user := outgoing.URL.User; user != nil {
		password, _ := user.Password()
		outgoing.Header.Set("Authorization", c.basicAuth(user.Username(), password))
	}
	for _, header := range []map[string]string{c.Headers, call.header} {
		for name, value := range header {
			if value != "" {
				outgoing.Header.Set(name, strings.Map(withoutControls, value))
			}
		}
	}
	return outgoing, nil
}

// quote returns the start of what a service said, on one line.
func (c *client) quote(said []byte) string {
	if c.HideAnswers {
		return ""
	}
	return access.Quote(said, c.secrets)
}

func withoutControls(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

// marshal leaves <, > and & alone: escaped, they would count six times against a limit in bytes.
func marshal(body any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(body)
	return bytes.TrimSuffix(encoded.Bytes(), []byte("\n")), err
}
