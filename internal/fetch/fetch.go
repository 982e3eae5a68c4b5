// Package fetch downloads artifacts from outside the cluster.
package fetch

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/internal/artifact"
)

// service is an artifact's address inside the cluster.
type service struct {
	config *rest.Config
	api    kubernetes.Interface

	namespace, name, port string
	url                   *url.URL
}

// Open downloads and verifies an artifact, which the caller must release.
func Open(ctx context.Context, config *rest.Config, address, digest string) (*artifact.Artifact, error) {
	store, err := artifact.NewStore(artifact.Options{})
	if err != nil {
		return nil, err
	}
	defer store.Close()
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("the artifact's URL: %w", err)
	}
	labels := strings.Split(parsed.Hostname(), ".")
	if len(labels) < 3 || labels[2] != "svc" {
		return store.Open(ctx, address, digest)
	}

	s := &service{config: config, name: labels[0], namespace: labels[1], port: cmp.Or(parsed.Port(), "80"), url: parsed}
	if s.api, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	// Network policies keep the service proxy out as a rule, and it takes long to say so.
	body, forwardErr := s.forward(ctx)
	if forwardErr != nil {
		if errors.Is(forwardErr, artifact.ErrNotFound) {
			return nil, fmt.Errorf("artifact %s: %w", address, forwardErr)
		}
		if body, err = s.proxy(ctx); err != nil {
			return nil, fmt.Errorf("artifact %s cannot be reached\nby port-forward: %w\nby the service proxy: %w", address, forwardErr, err)
		}
	}
	defer func() { _ = body.Close() }()
	files, err := relay(ctx, store, body, digest)
	if err != nil {
		return nil, fmt.Errorf("artifact %s: %w", address, err)
	}
	return files, nil
}

// OpenFile unpacks a gzipped tar on this machine as a download would be.
func OpenFile(ctx context.Context, name string) (*artifact.Artifact, error) {
	file, err := os.Open(name) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return nil, err
	}
	store, err := artifact.NewStore(artifact.Options{})
	if err != nil {
		return nil, err
	}
	defer store.Close()
	return relay(ctx, store, io.NewSectionReader(file, 0, size), fmt.Sprintf("sha256:%x", hash.Sum(nil)))
}

func (s *service) proxy(ctx context.Context) (io.ReadCloser, error) {
	const patience = 15 * time.Second
	ctx, cancel := context.WithCancelCause(ctx)
	defer time.AfterFunc(patience, func() { cancel(fmt.Errorf("no answer in %s", patience)) }).Stop()
	request := s.api.CoreV1().RESTClient().Get().
		Namespace(s.namespace).Resource("services").Name(utilnet.JoinSchemeNamePort(s.url.Scheme, s.name, s.port)).
		SubResource("proxy").Suffix(s.url.Path).
		// The digest is that of the bytes as served.
		SetHeader("Accept-Encoding", "identity")
	for name := range s.url.Query() {
		request.Param(name, s.url.Query().Get(name))
	}
	return request.Stream(ctx)
}

// relay hands a download to the store, which reads only URLs. The path is
// random, so that another user of this machine cannot take the files.
func relay(ctx context.Context, store *artifact.Store, body io.Reader, digest string) (*artifact.Artifact, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	path, mux := "/"+rand.Text(), http.NewServeMux()
	mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		if _, err := io.Copy(w, body); err != nil {
			panic(http.ErrAbortHandler) // Or a broken download would be taken for a wrong digest.
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	files, err := store.Open(ctx, "http://"+listener.Addr().String()+path, digest)
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // The relay's address means nothing to the user.
	}
	return files, err
}
