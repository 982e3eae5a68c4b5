package inspect

import (
	"context"
	"encoding/base64"
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/winchcd/winch/internal/helm/template"
	"github.com/winchcd/winch/internal/redact"
)

var (
	urlInText = regexp.MustCompile(`(?i)\b[a-z][a-z0-9+.-]*://\S+`)
	urlQuery  = regexp.MustCompile(`\?[^"']+`)
	digestPin = regexp.MustCompile(`@sha(?:1|256|512):[0-9a-f]{8,}`)
)

// HideInURL masks a URL's user, password and query. It does not parse, since a password that was not escaped spoils that.
func HideInURL(address string) string {
	scheme, rest := "", address
	if before, after, found := strings.Cut(address, "://"); found && !strings.ContainsAny(before, ":@") {
		scheme, rest = before+"://", after
	}
	unpinned := rest
	if pin := digestPin.FindStringIndex(rest); pin != nil {
		unpinned = rest[:pin[0]]
	}
	at := strings.LastIndex(unpinned, "@")
	switch {
	case at < 0:
	case strings.Contains(rest[:at], "?"):
		// What follows may be the host after a password, or the rest of a query.
		return scheme + redact.Mask
	case scheme != "ssh://" || strings.Contains(rest[:at], ":"):
		// Over HTTP, a token often stands in for the user. Over SSH, a user alone is no secret.
		rest = redact.Mask + rest[at:]
	}
	return scheme + urlQuery.ReplaceAllString(rest, "?"+redact.Mask)
}

// HideCredentials applies HideInURL to each URL in a message.
func HideCredentials(message string) string {
	return urlInText.ReplaceAllStringFunc(message, HideInURL)
}

// quoter prepares what Kubernetes says of an applied object, which can repeat a value that a Secret put in its spec.
type quoter func(message string) string

func verbatim(message string) string { return message }

const withheld = "(its message is left out: it may hold values of Secrets that you cannot read)"

// quoterFor masks the values of an applier's Secrets, as the controller does in status. They are read on first use.
func (in *Inspector) quoterFor(ctx context.Context, o *object) quoter {
	read := sync.OnceValues(func() (*redact.Values, error) { return in.secretInputs(ctx, o) })
	return func(message string) string {
		if message == "" {
			return ""
		}
		values, err := read()
		if err != nil {
			return withheld
		}
		return values.Text(message)
	}
}

func (in *Inspector) secretInputs(ctx context.Context, o *object) (*redact.Values, error) {
	var names []string
	for _, from := range o.spec.PostBuild.SubstituteFrom {
		if from.Kind == "Secret" {
			names = append(names, from.Name)
		}
	}
	if o.release != nil {
		for _, from := range o.release.Spec.ValuesFrom {
			if from.Kind == "Secret" {
				names = append(names, from.Name)
			}
		}
	}
	values := redact.New()
	for _, name := range names {
		secret, err := in.client.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(o.Namespace).Get(ctx, name, metav1.GetOptions{})
		if GapOf(err) == Missing {
			continue
		} else if err != nil {
			return nil, err
		}
		data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
		for _, encoded := range data {
			value, _ := base64.StdEncoding.DecodeString(encoded) // The API server has checked it.
			values.Add(string(value), strings.TrimSpace(string(value)))
			if file, err := template.ParseValues(value); err == nil && o.release != nil {
				values.Add(template.Sensitive(file)...)
			}
		}
	}
	return values, nil
}
