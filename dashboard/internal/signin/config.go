package signin

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/winchcd/winch/internal/text"
)

const (
	configFile      = "sign-in.yaml"
	defaultLifetime = "8h"
)

type config struct {
	URL             string           `json:"url"`
	SessionLifetime string           `json:"sessionLifetime"`
	TrustedProxies  []string         `json:"trustedProxies"`
	Providers       []providerConfig `json:"providers"`
}

func readConfig(dir folder) (*config, error) {
	const never = "the dashboard does not serve without sign-in"
	path := dir.path(configFile)
	content, err := text.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing, and %s: create it with a url and at least one provider, and %s beside it, "+
			"in the Secret that is mounted at --sign-in-dir (see docs/dashboard-sign-in.md)", path, never, keyFile)
	}
	if err != nil {
		return nil, err
	}
	c := &config{}
	if err := decodeStrictly(content, c); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(c.Providers) == 0 {
		return nil, fmt.Errorf("%s has no providers, and %s: add one with a name and %s (see docs/dashboard-sign-in.md)", path, never, kinds)
	}
	return c, nil
}

// decodeStrictly goes through JSON, because the YAML library would overlook a field's case, and read the ID 0123 as "83".
func decodeStrictly(content []byte, into any) error {
	if countDocuments(content) > 1 {
		return errors.New("it holds more than one YAML document")
	}
	asJSON, err := yaml.YAMLToJSONStrict(content)
	if err != nil {
		return err
	}
	faults, err := strictjson.UnmarshalStrict(asJSON, into)
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		wanted := map[reflect.Kind]string{reflect.String: "text (put it in quotes)", reflect.Bool: "true or false", reflect.Slice: "a list"}
		// The path names embedded structs too, which the file does not have.
		field := strings.ReplaceAll(mismatch.Field, reflect.TypeFor[clientConfig]().Name()+".", "")
		return fmt.Errorf("%s must be %s", cmp.Or(field, "it"), cmp.Or(wanted[mismatch.Type.Kind()], "a mapping"))
	}
	return errors.Join(append(faults, err)...)
}

func countDocuments(content []byte) int {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	count := 0
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return count
		}
		// The reader fails on a separator that has content after it, which starts a document too.
		if err != nil {
			return count + 2
		}
		if asJSON, _ := yaml.YAMLToJSON(document); string(asJSON) != "null" {
			count++
		}
	}
}

func (s *SignIn) configure(c *config, dir folder) error {
	site, err := parseBaseURL("url", c.URL)
	if err != nil {
		return err
	}
	if site.Path != "" {
		return errors.New("url must have no path: the dashboard needs a host name of its own")
	}
	s.url, s.secure = site.String(), site.Scheme == "https"
	if s.lifetime, err = time.ParseDuration(cmp.Or(c.SessionLifetime, defaultLifetime)); err != nil || s.lifetime <= 0 {
		return fmt.Errorf("sessionLifetime must be a duration above zero, such as 8h or 30m, not %q", c.SessionLifetime)
	}
	for i, network := range c.TrustedProxies {
		prefix, err := netip.ParsePrefix(network)
		if err != nil {
			return fmt.Errorf("trustedProxies[%d] must be a network such as 10.0.0.0/8 or 10.1.2.3/32, not %q", i, network)
		}
		s.proxies = append(s.proxies, prefix)
	}
	for i, given := range c.Providers {
		p, err := newProvider(given, s.url, dir)
		if err != nil {
			return fmt.Errorf("providers[%d]: %w", i, err)
		}
		if slices.ContainsFunc(s.providers, func(other *provider) bool { return other.name == p.name }) {
			return fmt.Errorf("providers[%d]: the name %q is taken", i, p.name)
		}
		for _, other := range c.Providers {
			if prefix := other.prefix(); prefix != p.names.prefix && strings.HasPrefix(prefix, p.names.prefix) {
				p.names.foreign = append(p.names.foreign, prefix)
			}
		}
		s.providers = append(s.providers, p)
	}
	return nil
}
