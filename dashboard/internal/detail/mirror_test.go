package detail

import (
	"strings"
	"testing"

	"github.com/winchcd/winch/internal/inspect"
)

func TestAPanicInAReadBecomesItsError(t *testing.T) {
	m, linkless := newMirror(), &node{ref: inspect.Ref{Kind: "ConfigMap", Namespace: "team", Name: "a"}}
	m.read(t.Context(), linkless)
	for _, err := range []error{linkless.Err, m.index(t.Context(), []aisle{{kind: podKind}})[0].unlisted} {
		if err == nil || !strings.Contains(err.Error(), "internal error") || strings.Contains(err.Error(), "nil pointer") {
			t.Errorf("got %v", err)
		}
	}
	if len(m.reads) > 0 {
		t.Error("a place among the reads is still held")
	}
}
