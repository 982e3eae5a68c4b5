package draft

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/winchcd/winch/cli/internal/crdcheck"
	"github.com/winchcd/winch/internal/redact"
)

// DefaultInterval is the interval of a new object, without --interval.
const DefaultInterval = time.Minute

// Form is the flags of one command, and what they mean.
type Form struct {
	Flags *pflag.FlagSet
	// Examples are what may follow the command's words.
	Examples []string
	// Words are the values of the flags that take only some.
	Words map[string][]string

	kind  schema.GroupVersionKind
	steps []step
	// periodic is true if --interval has a meaning.
	periodic bool
}

type step func(*filling) error

// Request is what all of the commands take.
type Request struct {
	Namespace, Name string
	// Labels are KEY=VALUE.
	Labels []string
	// Interval is nil unless it was given.
	Interval *time.Duration
	// Cluster is nil under --export.
	Cluster dynamic.Interface
	Say     func(format string, args ...any)
	// Pruners names the appliers that would delete what leaves the source which the command names.
	Pruners func(context.Context) ([]string, error)
}

// Plan is the objects of a command, in the order to save them.
type Plan struct {
	Drafts []*Draft
	// DeployKey is the public half of an SSH key that a Secret holds, and NewKey says that it was made just now.
	DeployKey []byte
	NewKey    bool
	// WebhookURL is set for a Receiver's Secret.
	WebhookURL string

	secrets redact.Values
}

// filling is a form in use. Its Draft is the object that the command names.
type filling struct {
	*Draft
	ctx     context.Context
	request Request
	labels  map[string]string
	plan    *Plan
	// addressField is the field below spec that says where the credentials go.
	addressField string
	// askedOutside is true once the cluster or a host has had a say.
	askedOutside bool
}

func (r *filling) cluster() dynamic.Interface {
	r.askedOutside = true
	return r.request.Cluster
}

// UsageError is about flags that would be wrong against any cluster.
type UsageError struct{ error }

func newForm(kind schema.GroupVersionKind, examples ...string) *Form {
	return &Form{Flags: pflag.NewFlagSet(kind.Kind, pflag.ContinueOnError), Examples: examples, Words: map[string][]string{}, kind: kind}
}

// Kind names the kind that the form makes.
func (f *Form) Kind() string { return f.kind.Kind }

// Fill checks the flags, and returns what they ask for. It writes nothing.
func (f *Form) Fill(ctx context.Context, request Request) (*Plan, error) {
	r := &filling{ctx: ctx, request: request, plan: &Plan{}}
	for _, step := range slices.Concat([]step{f.begin}, f.steps, []step{finish}) {
		if err := r.plan.secrets.Error(step(r)); err != nil && r.askedOutside {
			return nil, err
		} else if err != nil {
			return nil, UsageError{err}
		}
	}
	return r.plan, nil
}

func (f *Form) begin(r *filling) (err error) {
	name, interval := r.request.Name, r.request.Interval
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q is not a name: use lower-case letters, digits, - and ., and begin and end with a letter or digit", name)
	}
	if r.labels, err = parseLabels(r.request.Labels); err != nil {
		return err
	}
	r.Draft = r.draft(f.kind, r.request.Namespace, name)
	switch {
	case interval == nil:
	case !f.periodic:
		return fmt.Errorf("this %s has no interval: leave out --interval", f.kind.Kind)
	case *interval <= 0:
		return fmt.Errorf("--interval must be positive, not %s", interval)
	default:
		r.set("interval", interval.String())
	}
	return nil
}

// finish has no object of its own to add for a tenant or a grant.
func finish(r *filling) error {
	if r.Draft == nil {
		return nil
	}
	r.plan.Drafts = append(r.plan.Drafts, r.Draft)
	var faults []error
	for _, finding := range crdcheck.Check(r.New().Object) {
		faults = append(faults, fmt.Errorf("%s would not be valid: %s", r.Draft, finding))
	}
	return errors.Join(faults...)
}

func parseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("--label %q is not KEY=VALUE", pair)
		}
		if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(problems) > 0 {
			return nil, fmt.Errorf("--label %q: %s", pair, problems[0])
		}
		labels[key] = value
	}
	return labels, nil
}

func (r *filling) draft(kind schema.GroupVersionKind, namespace, name string) *Draft {
	d := &Draft{Kind: kind, Namespace: namespace, Name: name}
	for key, value := range r.labels {
		d.put(value, "metadata", "labels", key)
	}
	return d
}

func (r *filling) warn(format string, args ...any) { r.request.Say("warning: "+format, args...) }

func (f *Form) then(s step) { f.steps = append(f.steps, s) }

// on adds a step that runs only if the flag was given, and whose error names the flag.
func (f *Form) on(flag string, s step) {
	f.then(func(r *filling) error {
		if !f.Flags.Changed(flag) {
			return nil
		}
		if err := s(r); err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
		return nil
	})
}

// emptyValues is by the type of a flag. That of a string is "".
var emptyValues = map[string]string{"bool": "false", "stringSlice": "[]", "stringArray": "[]"}

// given returns those of the flags that have a value which is not empty.
func (f *Form) given(flags ...string) []string {
	return slices.DeleteFunc(slices.Clone(flags), func(flag string) bool {
		value := f.Flags.Lookup(flag)
		return value == nil || !value.Changed || value.Value.String() == emptyValues[value.Value.Type()]
	})
}

func (f *Form) has(flags ...string) bool { return len(f.given(flags...)) > 0 }

func spell(flags []string, conjunction string) string {
	last := len(flags) - 1
	if last == 0 {
		return "--" + flags[0]
	}
	return "--" + strings.Join(flags[:last], ", --") + " " + conjunction + " --" + flags[last]
}

// need demands at least one of the flags.
func (f *Form) need(flags ...string) {
	f.then(func(*filling) error {
		if !f.has(flags...) {
			return fmt.Errorf("%s is required", spell(flags, "or"))
		}
		return nil
	})
}

// needEach demands all of the flags.
func (f *Form) needEach(flags ...string) {
	for _, flag := range flags {
		f.need(flag)
	}
}

// exclusive allows at most one of the flags.
func (f *Form) exclusive(flags ...string) {
	f.then(func(*filling) error {
		if given := f.given(flags...); len(given) > 1 {
			return fmt.Errorf("%s do not go together", spell(given, "and"))
		}
		return nil
	})
}

// depends allows flags only beside another.
func (f *Form) depends(on string, flags ...string) {
	f.then(func(*filling) error {
		if given := f.given(flags...); len(given) > 0 && !f.has(on) {
			return fmt.Errorf("--%s needs --%s", given[0], on)
		}
		return nil
	})
}

// together allows both flags or neither.
func (f *Form) together(one, other string) {
	f.depends(one, other)
	f.depends(other, one)
}
