//go:build e2e

package limits

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
)

// writeIndex lists the versions 1.0.0 and up of the chart "app", in exactly size bytes.
func writeIndex(out io.Writer, size int) error {
	const head, entrySize = "apiVersion: v1\nentries:\n  app:\n", 1 << 10
	_, err := io.WriteString(out, head)
	for i, left := 0, size-len(head); left > 0 && err == nil; i++ {
		length := entrySize
		if left < 2*entrySize {
			length = left
		}
		err = padded(out, fmt.Sprintf("  - name: app\n    version: 1.0.%d\n    urls:\n    - 1.0.%[1]d.tgz\n    description: ", i), "\n", length)
		left -= length
	}
	return err
}

// writeChart packs files of size bytes in all, each within the limit on one file.
func writeChart(out io.Writer, version string, content io.Reader, size int) error {
	const fileSize = 4 << 20
	compressor := gzip.NewWriter(out)
	archive := tar.NewWriter(compressor)
	add := func(name string, content io.Reader, size int) error {
		if err := archive.WriteHeader(&tar.Header{Name: "app/" + name, Mode: 0o644, Size: int64(size)}); err != nil {
			return err
		}
		_, err := io.CopyN(archive, content, int64(size))
		return err
	}
	metadata := "apiVersion: v2\nname: app\nversion: " + version + "\n"
	err := add("Chart.yaml", strings.NewReader(metadata), len(metadata))
	for left := size - len(metadata); left > 0 && err == nil; left -= fileSize {
		err = add(fmt.Sprint("files/", left), content, min(left, fileSize))
	}
	return errors.Join(err, archive.Close(), compressor.Close())
}

// helmRepository serves with no Content-Length, so a limit is passed only by what arrives.
func (w *world) helmRepository(index func(io.Writer) error, chart func(out io.Writer, version string) error) *sourcev1.HelmRepository {
	w.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		out := bufio.NewWriterSize(response, 64<<10)
		var err error
		if version, isChart := strings.CutSuffix(r.URL.Path[1:], ".tgz"); isChart {
			err = chart(out, version)
		} else {
			err = index(out)
		}
		if errors.Join(err, out.Flush()) != nil {
			panic(http.ErrAbortHandler)
		}
	}))
	w.Cleanup(server.Close)
	repository := &sourcev1.HelmRepository{
		ObjectMeta: metav1.ObjectMeta{Namespace: meta.DefaultNamespace, Name: "charts"},
		Spec: sourcev1.HelmRepositorySpec{
			URL: server.URL, Interval: metav1.Duration{Duration: time.Hour}, Timeout: &metav1.Duration{Duration: patience},
		},
	}
	w.must(w.stack.Client.Create(w.Context(), repository))
	w.accepts(repository, revisionOf(repository), "")
	return repository
}

// helmChart waits until it has the version.
func (w *world) helmChart(name, version string) *sourcev1.HelmChart {
	w.Helper()
	chart := &sourcev1.HelmChart{
		ObjectMeta: metav1.ObjectMeta{Namespace: meta.DefaultNamespace, Name: name},
		Spec: sourcev1.HelmChartSpec{
			Chart: "app", Version: version, Interval: metav1.Duration{Duration: time.Hour},
			SourceRef: sourcev1.HelmChartSourceReference{Kind: sourcev1.HelmRepositoryKind, Name: "charts"},
		},
	}
	w.must(w.stack.Client.Create(w.Context(), chart))
	w.accepts(chart, revisionOf(chart), version)
	return chart
}

func (w *world) patch(o client.Object, body string) {
	w.Helper()
	w.must(w.stack.Client.Patch(w.Context(), o, client.RawPatch(types.MergePatchType, []byte(body))))
}

func TestTheSizeOfAHelmIndex(t *testing.T) {
	const limit = 256 << 20
	w := newWorld(t)
	var excess atomic.Int32
	repository := w.helmRepository(
		func(out io.Writer) error { return writeIndex(out, limit+int(excess.Load())) },
		func(out io.Writer, version string) error { return writeChart(out, version, endless('x'), 1<<10) },
	)
	// This version is near the index's end.
	chart := w.helmChart("app", "1.0.262000")

	excess.Store(1)
	w.patch(repository, fmt.Sprintf(`{"metadata": {"annotations": {%q: "again"}}}`, meta.RequestedAtAnnotation))
	w.refuses(repository, revisionOf(repository), "268435456 bytes", "--helm-index-max-size")
	w.othersCarryOn()
	w.serves(repository.GetArtifact())
	w.serves(chart.GetArtifact())
}

func TestTheSizeOfAChart(t *testing.T) {
	// Headers and gzip's framing count too.
	const limit, spare = 50 << 20, 64 << 10
	sizes := map[string]int{"1.0.0": limit - spare, "1.0.1": limit + 1, "1.0.2": 1 << 10}
	for name, content := range map[string]func() io.Reader{
		"unpacked": func() io.Reader { return endless('x') },
		"packed":   func() io.Reader { return rand.NewChaCha8([32]byte{}) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.helmRepository(
				func(out io.Writer) error { return writeIndex(out, 4<<10) },
				func(out io.Writer, version string) error { return writeChart(out, version, content(), sizes[version]) },
			)
			chart := w.helmChart("large", "1.0.0")

			w.patch(chart, `{"spec": {"version": "1.0.1"}}`)
			w.refuses(chart, revisionOf(chart), "52428800 bytes", "--helm-chart-max-size")
			w.helmChart("small", "1.0.2")
			w.othersCarryOn()
			w.serves(chart.GetArtifact())
		})
	}
}
