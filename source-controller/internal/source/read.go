package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/winchcd/winch/apis/meta"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/digest"
)

// otherShards reaches their artifact servers, and those of third parties' ExternalArtifacts: no proxy, no redirects.
var otherShards = &http.Transport{DisableKeepAlives: true, DisableCompression: true}

// ReadArtifact passes one of another source's artifacts to read, from disk or from whoever
// serves it. What read took must not be used unless ReadArtifact returns nil.
func (r *Runtime) ReadArtifact(ctx context.Context, other sourcev1.Source, ref meta.ArtifactReference, read func(io.Reader) error) error {
	content, err := r.openArtifact(ctx, other, ref)
	if err != nil {
		// If the file is lost or corrupt, its owner's pass will notice and replace it.
		r.wake(other)
		return &UnavailableError{err}
	}
	defer content.Close()
	return digest.ReadVerified(content, ref.Digest, read)
}

// UnavailableError means that another source's artifact could not be opened.
type UnavailableError struct{ error }

func (e *UnavailableError) Unwrap() error { return e.error }

func (r *Runtime) openArtifact(ctx context.Context, other sourcev1.Source, ref meta.ArtifactReference) (io.ReadCloser, error) {
	file, err := r.Storage.OpenVersion(r.OwnerOf(other), ref)
	if err == nil {
		return file, nil
	}
	if _, isOurs := other.(Object); isOurs && r.handles(other) {
		return nil, fmt.Errorf("its artifact is not in storage: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, ref.URL, nil)
	if err != nil {
		return nil, errors.New("its artifact's URL cannot be parsed")
	}
	// A third party's URL may be signed.
	shown := url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path}
	if request.URL.RawQuery == "" {
		request.URL.RawQuery = url.Values{"digest": {ref.Digest}}.Encode()
	}
	response, err := otherShards.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("downloading %s: %w", &shown, err)
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("downloading %s: status %d", &shown, response.StatusCode)
	}
	return response.Body, nil
}
