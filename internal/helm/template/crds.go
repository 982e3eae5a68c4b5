package template

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/winchcd/winch/internal/render"
	"github.com/winchcd/winch/internal/text"
)

// readCRDs returns the CRDs of a chart and its subcharts. Of two with one name the first counts, as in Helm.
func readCRDs(c *chart.Chart) ([]*object, error) {
	objects, err := readCRDFolders(c)
	return onlyCRDs(objects), err
}

// readCRDFolders returns all that is in the crds folders, of whatever kind.
func readCRDFolders(c *chart.Chart) ([]*object, error) {
	var objects []*object
	for _, file := range c.CRDObjects() {
		content, err := text.Decode(file.File.Data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Filename, err)
		}
		documents, err := parseFile(file.Filename, string(content))
		if err != nil {
			return nil, err
		}
		objects = append(objects, objectsOf(documents)...)
	}
	return objects, nil
}

func onlyCRDs(objects []*object) []*object {
	var crds []*object
	for _, o := range objects {
		isCRD := o.kind() == "CustomResourceDefinition" && strings.HasPrefix(o.apiVersion(), "apiextensions.k8s.io/")
		if isCRD && !slices.ContainsFunc(crds, func(earlier *object) bool { return earlier.name() == o.name() }) {
			crds = append(crds, o)
		}
	}
	return crds
}

func labelCRDs(crds []*object, labels map[string]string) ([]render.Object, error) {
	var labelled []render.Object
	for _, crd := range crds {
		if err := crd.addMetadata("labels", labels); err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(crd.fields)
		if err != nil {
			return nil, err
		}
		labelled = append(labelled, render.Object{APIVersion: crd.apiVersion(), Kind: crd.kind(), Name: crd.name(), JSON: encoded})
	}
	return labelled, nil
}

// servedBy returns what CRDs add to a cluster's API versions.
func servedBy(crds []*object) []string {
	var served []string
	for _, crd := range crds {
		spec := asTable(crd.fields["spec"])
		versions, _ := spec["versions"].([]any)
		for _, version := range versions {
			if version := asTable(version); version["served"] == true {
				groupVersion := asText(spec["group"]) + "/" + asText(version["name"])
				served = append(served, groupVersion, groupVersion+"/"+asText(asTable(spec["names"])["kind"]))
			}
		}
	}
	return served
}
