package pulls

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	"github.com/winchcd/winch/application-controller/internal/control"
	"github.com/winchcd/winch/application-controller/internal/generate"
	"github.com/winchcd/winch/internal/refwatch"
)

// stored has the data of Secrets and ConfigMaps, by "namespace/name".
type stored struct {
	client.Reader
	data map[string]map[string]string
}

func (s stored) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	data, found := s.data[key.String()]
	if !found {
		return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
	}
	if configMap, is := into.(*corev1.ConfigMap); is {
		configMap.Data = data
		return nil
	}
	secret := into.(*corev1.Secret)
	secret.Data = map[string][]byte{}
	for name, value := range data {
		secret.Data[name] = []byte(value)
	}
	return nil
}

// user lists for one set, by a clock that only the test moves.
type user struct {
	*testing.T
	lister *Lister
	set    *argov1.ApplicationSet
	data   map[string]map[string]string
	now    time.Time
	fresh  bool
}

func newUser(t *testing.T) *user {
	u := &user{
		T: t, lister: New(&control.Namespace{Name: "argocd"}), now: time.Now(), fresh: true,
		set:  &argov1.ApplicationSet{ObjectMeta: metav1.ObjectMeta{Namespace: "argocd", Name: "previews"}},
		data: map[string]map[string]string{"argocd/login": {"token": goodToken + "\r\n"}},
	}
	u.lister.now = func() time.Time { return u.now }
	return u
}

const tokenRef = "tokenRef: {secretName: login, key: token}"

// list takes the fields of a generator, as YAML without its braces.
func (u *user) list(fields string) ([]generate.PullRequest, error) {
	u.Helper()
	var generator argov1.PullRequestGenerator
	u.must(yaml.UnmarshalStrict([]byte("{"+fields+"}"), &generator))
	return u.lister.List(u.Context(), u.set, &generator, refwatch.Unwatched(u.Context(), stored{data: u.data}), u.fresh)
}

func (u *user) lists(fields string, want ...int64) []generate.PullRequest {
	u.Helper()
	listed, err := u.list(fields)
	u.must(err)
	var numbers []int64
	for _, request := range listed {
		numbers = append(numbers, request.Number)
	}
	u.equal(fields, numbers, want)
	return listed
}

func (u *user) fails(fields, cause string) {
	u.Helper()
	_ = u.failure(fields, cause)
}

func (u *user) failure(fields, cause string) error {
	u.Helper()
	listed, err := u.list(fields)
	if err == nil || listed != nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cr3t") {
		u.Fatalf("%s: got %v and the error %v, want only an error with %q and no secret", fields, listed, err, cause)
	}
	return err
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) equal(what string, got, want any) {
	u.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		u.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func upTo(last int64) (numbers []int64) {
	for number := range last {
		numbers = append(numbers, number+1)
	}
	return numbers
}
