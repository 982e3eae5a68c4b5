package precheck

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/winchcd/winch/cli/internal/yamlfile"
	"github.com/winchcd/winch/internal/artifact"
	"github.com/winchcd/winch/internal/text"
	"github.com/winchcd/winch/internal/workcopy"
)

// file is a manifest file of a repository.
type file struct {
	// name is the path in the repository, and shown the one from where the user stands.
	name, shown string
	data        []byte
	text        string
	objects     []*object
	faults      []yamlfile.Fault
	// sealed is true if a SOPS MAC covers the values that are not encrypted.
	sealed bool
	// isTemplate is true in a chart's templates, and isListed beside a kustomization file, which says what is read.
	isTemplate, isListed bool
}

// FluxRepository checks the files in a folder that a source would serve, or one file. With rewrite, it updates their deprecated API versions.
func FluxRepository(ctx context.Context, given string, rewrite bool) (*Report, error) {
	in := newInspection("Flux")
	files, root, err := in.readFiles(ctx, given)
	if err != nil {
		return nil, err
	}
	var objects []*object
	in.files = map[string]*file{}
	for _, f := range files {
		in.files[f.name] = f
		objects = append(objects, slices.DeleteFunc(slices.Clone(f.objects), func(o *object) bool { return o.Object == nil })...)
	}
	in.judge(objects)
	for _, f := range files {
		in.checkFile(f)
	}
	if err := in.checkVersions(files, root, rewrite); err != nil {
		return nil, err
	}
	return in.finish(), nil
}

func (in *inspection) readFiles(ctx context.Context, given string) (files []*file, root string, err error) {
	if root, err = filepath.EvalSymlinks(given); err != nil {
		return nil, "", err
	}
	if info, err := os.Lstat(root); err == nil && info.Mode().IsRegular() {
		if info, err := os.Lstat(given); err != nil || !info.Mode().IsRegular() {
			return nil, "", fmt.Errorf("%s is a symbolic link, which no source serves: name the file itself", given)
		}
		data, err := os.ReadFile(root)
		return []*file{parseFile(filepath.Base(root), filepath.ToSlash(given), data, &in.Report)}, filepath.Dir(root), err
	}
	tree, err := workcopy.Snapshot(ctx, root, "")
	if err != nil {
		return nil, "", err
	}
	defer tree.Release()
	files, err = in.readFolder(tree, filepath.ToSlash(given), ".", false)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no YAML file that a source would serve", given)
	}
	return files, root, err
}

func (in *inspection) readFolder(tree *artifact.Artifact, shown, folder string, inTemplates bool) (files []*file, err error) {
	children := tree.List(folder)
	isListed := slices.ContainsFunc(children, func(c artifact.Child) bool { return isKustomizationName(c.Name) })
	isChart := slices.ContainsFunc(children, func(c artifact.Child) bool { return c.Name == "Chart.yaml" })
	for _, child := range children {
		name := path.Join(folder, child.Name)
		if child.Kind == artifact.Folder {
			below, err := in.readFolder(tree, shown, name, inTemplates || isChart && child.Name == "templates")
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		} else if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))) || isKustomizationName(child.Name) {
			data, err := tree.ReadFile(name)
			if err != nil {
				return nil, err
			}
			f := parseFile(name, path.Join(shown, name), data, &in.Report)
			f.isTemplate, f.isListed = inTemplates, isListed
			files = append(files, f)
		}
	}
	return files, nil
}

func isKustomizationName(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

func parseFile(name, shown string, data []byte, report *Report) *file {
	parsed := yamlfile.Parse(data)
	decoded, _ := text.Decode(data) // The parser has the fault.
	f := &file{name: name, shown: shown, data: data, text: string(decoded), faults: parsed.Faults}
	// What is no mapping may be a JSON patch.
	documents := append(parsed.Objects(), slices.DeleteFunc(slices.Clone(parsed.Documents), func(d yamlfile.Document) bool { return d.Object != nil })...)
	for _, document := range documents {
		f.objects = append(f.objects, &object{Unstructured: unstructured.Unstructured{Object: document.Object}, report: report, file: f, document: &document})
	}
	for _, document := range parsed.Documents {
		if sops := mapAt(document.Object, "sops"); sops["mac"] != nil && sops["mac_only_encrypted"] != true {
			f.sealed = true
		}
	}
	return f
}

var (
	ofInterest = regexp.MustCompile(`fluxcd\.(controlplane\.)?io(/v|")|argocd\.argoproj\.io/`)
	// templateHead finds a manifest's first lines in text that is not YAML yet.
	templateHead = regexp.MustCompile(`(?m)^apiVersion: *["']?([\w./]+)["']? *\nkind: *["']?(\w+)`)
)

func (in *inspection) checkFile(f *file) {
	add := func(level Level, line int, message string) {
		in.Findings = append(in.Findings, Finding{Level: level, File: f.shown, Line: line, Message: message})
	}
	if f.isTemplate {
		for _, at := range templateHead.FindAllStringSubmatchIndex(f.text, -1) {
			u, line := &use{}, 1+strings.Count(f.text[:at[0]], "\n")
			u.kind = schema.FromAPIVersionAndKind(f.text[at[2]:at[3]], f.text[at[4]:at[5]])
			parsed := slices.ContainsFunc(f.objects, func(o *object) bool { return o.document.Line("apiVersion") == line })
			if !parsed && u.resolve() {
				add(Unsupported, line, fmt.Sprintf("Winch serves %s, and not %s; --rewrite leaves it, because it is in a chart's template", u.served, u.kind.GroupVersion()))
			}
		}
		return
	}
	for _, fault := range f.faults {
		if f.text == "" || ofInterest.MatchString(f.text) || isKustomizationName(path.Base(f.name)) {
			add(Unjudged, fault.Line, fault.Message+": mend it, or list it in .sourceignore if it is no manifest")
		}
	}
	if extension := path.Ext(f.name); extension != strings.ToLower(extension) && !strings.EqualFold(extension, ".json") && !f.isListed {
		add(Differs, 0, "Flux passes over a file that ends in "+extension+", and Winch applies it: list it in .sourceignore to leave it out")
	}
	for _, o := range f.objects {
		checkArgo(o, "metadata.annotations", mapAt(o.Object, "metadata", "annotations"))
		if o.isKustomizationFile() {
			checkRemoteBases(o)
			checkArgo(o, "commonAnnotations", mapAt(o.Object, "commonAnnotations"))
		} else if o.GetKind() == "Kustomization" {
			checkArgo(o, "spec.commonMetadata.annotations", mapAt(o.Object, "spec", "commonMetadata", "annotations"))
		}
		in.checkPatches(o)
	}
}
