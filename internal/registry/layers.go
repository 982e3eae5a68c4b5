package registry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winchcd/winch/internal/text"
)

// The media types of Flux's artifacts and Helm's charts.
const (
	FluxConfigType  = "application/vnd.cncf.flux.config.v1+json"
	FluxContentType = "application/vnd.cncf.flux.content.v1.tar+gzip"
	HelmChartType   = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// Artifact is Manifest, but sees through an index of one artifact. The result keeps
// the index's digest, and has the annotations of both.
func (c *Client) Artifact(ctx context.Context, tagOrDigest string) (*Manifest, error) {
	outer, err := c.Manifest(ctx, tagOrDigest)
	if err != nil || !outer.MediaType.IsIndex() {
		return outer, err
	}
	// Docker's builder lists an image's attestations beside it.
	entries := slices.DeleteFunc(outer.Manifests, func(d v1.Descriptor) bool { return d.Annotations["vnd.docker.reference.type"] != "" })
	if len(entries) != 1 || entries[0].MediaType.IsIndex() {
		return nil, fmt.Errorf("%s: '%s' is an index of %d manifests, not one artifact: name the tag or digest of one of them",
			c.repository, tagOrDigest, len(entries))
	}
	inner, err := c.Manifest(ctx, entries[0].Digest.String())
	if err != nil {
		return nil, err
	}
	outer.Config, outer.Layers = inner.Config, inner.Layers
	if outer.Annotations == nil {
		outer.Annotations = map[string]string{}
	}
	maps.Copy(outer.Annotations, inner.Annotations)
	return outer, nil
}

// Layer returns the first layer of a media type. Without one it returns a chart's
// content, which may come after its provenance, or else the first layer.
func (m *Manifest) Layer(mediaType string) (v1.Descriptor, error) {
	var present []string
	for _, layer := range m.Layers {
		if string(layer.MediaType) == cmp.Or(mediaType, HelmChartType) {
			return layer, nil
		}
		present = append(present, text.Cut(string(layer.MediaType), 100))
	}
	switch {
	case len(m.Layers) == 0:
		return v1.Descriptor{}, fmt.Errorf("the manifest '%s' has no layers", m.Digest)
	case mediaType == "":
		return m.Layers[0], nil
	}
	return v1.Descriptor{}, fmt.Errorf("the manifest '%s' has no layer of media type '%s', only %s", m.Digest, mediaType, text.List(present, ", "))
}
