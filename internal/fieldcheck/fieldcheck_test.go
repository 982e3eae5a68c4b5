package fieldcheck

import (
	"strings"
	"testing"
)

const (
	projectRoot = "../.."
	crdDir      = projectRoot + "/manifests/crds"
)

func TestEverySpecFieldIsClaimedByATest(t *testing.T) {
	fields, err := Schema(crdDir)
	if err != nil || len(fields) == 0 {
		t.Fatalf("found %d fields in %s: %v", len(fields), crdDir, err)
	}
	claims, err := Claims(projectRoot)
	if err != nil {
		t.Fatal(err)
	}
	for field, schema := range fields {
		// An Application's several sources go through the same code as its one.
		if field.Kind == "Application" {
			field.Path = strings.Replace(field.Path, "spec.sources[].", "spec.source.", 1)
		}
		if strings.HasPrefix(field.Path, "spec") && len(schema.Properties) == 0 && claims[field] == "" {
			t.Errorf("no test has the line: // Covers %s: %s", field.Kind, field.Path)
		}
	}
	for field, test := range claims {
		if schema, exists := fields[field]; !exists || len(schema.Properties) > 0 {
			t.Errorf("%s claims %s %s, which is not a leaf field of that CRD", test, field.Kind, field.Path)
		}
	}
}

func TestEveryFieldIsDescribed(t *testing.T) {
	fields, err := Schema(crdDir)
	if err != nil {
		t.Fatal(err)
	}
	for field, schema := range fields {
		if schema.Description == "" {
			t.Errorf("kubectl explain has nothing to say about %s %s", field.Kind, field.Path)
		}
	}
}
