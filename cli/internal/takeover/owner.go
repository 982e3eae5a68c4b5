package takeover

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/cli/internal/gitrepo"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/cli/internal/yamlfile"
	"github.com/winchcd/winch/internal/connect"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/kustomization"
	"github.com/winchcd/winch/internal/preview"
	"github.com/winchcd/winch/internal/recognise"
)

const componentsFile = "gotk-components.yaml"

// commit replaces Flux's manifests in Git.
type commit struct {
	source     *sourcev1.GitRepository
	repository gitrepo.Repository
	path       string
	// old is the file that was planned with. needed is false if it is the new one already.
	old, content []byte
	needed       bool
}

// renderOwner renders what the owner will apply once its source holds Winch.
func (p *Plan) renderOwner(ctx context.Context) (*preview.Render, error) {
	source, err := p.gitSource(ctx)
	if err != nil {
		return nil, err
	}
	if source == nil || connect.SelectedRef(&source.Spec).FollowedBranch() == "" {
		return p.renderPublished(ctx)
	}
	if source.Spec.Suspend {
		return nil, fmt.Errorf("GitRepository %s is suspended, and would go on serving Flux's manifests: resume it first", client.ObjectKeyFromObject(source))
	}
	p.commit = &commit{source: source}
	if p.commit.repository, err = p.Repository(ctx, source, connect.SelectedRef(&source.Spec).FollowedBranch()); err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "winch-takeover-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	err = p.commit.repository.Read(ctx, func(_ string, files []git.File) error { return p.draft(files, folder) })
	if err == nil {
		err = p.commit.checkPush(ctx)
	}
	if errors.Is(err, git.ErrAuthentication) {
		return nil, fmt.Errorf("%w\npass credentials that may push, in GIT_PASSWORD or --private-key-file", err)
	} else if err != nil {
		return nil, err
	}
	rendered, err := p.render(ctx, folder)
	if err != nil {
		return nil, fmt.Errorf("with Winch in %s, Kustomization %s would not build; mend what patches Flux, which must fit both: %w", p.commit.path, p.ownerKey(), err)
	}
	if name := p.fluxIn(rendered); name != "" {
		return nil, fmt.Errorf("with Winch in %s, Kustomization %s would still apply Flux's Deployment %s: remove the patch that sets its image, or the other file that holds it", p.commit.path, p.ownerKey(), name)
	}
	return rendered, nil
}

// renderPublished is for a source that cannot be committed to, and which the user must have changed.
func (p *Plan) renderPublished(ctx context.Context) (*preview.Render, error) {
	rendered, err := p.render(ctx, "")
	if err != nil && p.Begun {
		revive := "scale deployment source-controller --replicas=1"
		if slices.ContainsFunc(p.replaced, func(d *appsv1.Deployment) bool { return d.Name == sourceController }) {
			revive = fmt.Sprintf("set image deployment/source-controller manager=%s:%s", path.Join(p.Install.Registry, sourceController), p.Install.Tag)
		}
		return nil, withSteps(fmt.Sprintf("rendering Kustomization %s needs a source-controller that runs: %v", p.ownerKey(), err),
			[]string{"Get it running.", "kubectl -n " + p.Namespace + " " + revive},
			[]string{"If the published manifests name the wrong images, publish them again."})
	} else if err != nil {
		return nil, fmt.Errorf("rendering Kustomization %s: %w", p.ownerKey(), err)
	}
	if p.fluxIn(rendered) == "" {
		return rendered, nil
	}
	key, ref := p.ownerKey(), p.owner.Spec.SourceRef
	return nil, withSteps(fmt.Sprintf("Kustomization %s applies Flux from %s %s, which follows no Git branch", key, ref.Kind, ref.Name),
		[]string{"Suspend it, and resume it after the takeover.", fmt.Sprintf("winch suspend kustomization %s -n %s", key.Name, key.Namespace)},
		[]string{"Replace Flux's manifests with what this command prints under --export."},
		[]string{"Publish that, and wait until the source has fetched it."},
	)
}

func (p *Plan) ownerKey() client.ObjectKey { return client.ObjectKeyFromObject(p.owner) }

// gitSource returns nil if the owner's source is of another kind.
func (p *Plan) gitSource(ctx context.Context) (*sourcev1.GitRepository, error) {
	ref := p.owner.Spec.SourceRef
	if ref.Kind != sourcev1.GitRepositoryKind {
		return nil, nil
	}
	source, key := new(sourcev1.GitRepository), client.ObjectKey{Namespace: cmp.Or(ref.Namespace, p.owner.Namespace), Name: ref.Name}
	if err := p.kube.Get(ctx, key, source); err != nil {
		return nil, fmt.Errorf("reading GitRepository %s, which holds Flux: %w", key, err)
	}
	return source, nil
}

// draft settles the commit, and writes the repository as it will be to folder.
func (p *Plan) draft(files []git.File, folder string) (err error) {
	c := p.commit
	if c.path, err = chooseFile(files, p.owner.Spec.Path, p.ComponentsFile); err != nil {
		return fmt.Errorf("branch %s of %s: %w", c.repository.Branch, c.repository.URL, err)
	}
	if c.old, _, err = gitrepo.Content(files, c.path); err != nil {
		return err
	}
	var content bytes.Buffer
	if err := install.Export(p.Install, &content); err != nil {
		return err
	}
	if c.content, c.needed = c.old, !sameManifests(c.old, content.Bytes()); c.needed {
		c.content = content.Bytes()
	}
	if c.needed && c.source.Spec.Verification != nil && c.repository.Signer == nil {
		return errors.New("the GitRepository takes only signed commits: pass --gpg-key-ring or --ssh-signing-key-file, with a key that it trusts")
	}
	return gitrepo.Checkout(folder, files, []git.Edit{{Path: c.path, Content: c.content}})
}

// sameManifests overlooks comments, and how a file was saved.
func sameManifests(a, b []byte) bool {
	first, second := yamlfile.Parse(a), yamlfile.Parse(b)
	return len(first.Faults)+len(second.Faults) == 0 &&
		slices.EqualFunc(first.Documents, second.Documents, func(x, y yamlfile.Document) bool { return reflect.DeepEqual(x.Object, y.Object) })
}

// checkPush spares Flux a stop that a read-only key would make vain.
func (c *commit) checkPush(ctx context.Context) error {
	if !c.needed {
		return nil
	}
	remote := git.NewRemote(c.repository.URL, c.repository.Options)
	defer remote.Close()
	return remote.CheckPush(ctx)
}

// chooseFile looks only under the owner's path, because a file elsewhere may serve other clusters too.
func chooseFile(files []git.File, ownerPath, named string) (string, error) {
	clean := func(name string) string { return strings.TrimPrefix(path.Clean("/"+filepath.ToSlash(name)), "/") }
	if named != "" {
		if !slices.ContainsFunc(files, func(f git.File) bool { return f.Path == clean(named) && !f.Mode.IsDir() }) {
			return "", fmt.Errorf("--components-file: there is no file %s", clean(named))
		}
		return clean(named), nil
	}
	folder := clean(ownerPath)
	var found []string
	for _, file := range files {
		if path.Base(file.Path) == componentsFile && !file.Mode.IsDir() && (folder == "" || strings.HasPrefix(file.Path, folder+"/")) {
			found = append(found, file.Path)
		}
	}
	if len(found) != 1 {
		return "", fmt.Errorf("found %d files named %s under ./%s: name the one that holds Flux with --components-file; every cluster that applies it will get Winch", len(found), componentsFile, folder)
	}
	return found[0], nil
}

// render renders the owner from a folder, or from its source's artifact.
func (p *Plan) render(ctx context.Context, folder string) (*preview.Render, error) {
	applier := &preview.Kustomization{Wanted: p.owner, Deployed: p.owner, Folder: folder, Options: p.renderOptions()}
	applier.Warn = func(format string, args ...any) { p.Progress("warning: "+format, args...) }
	if err := applier.Connect(ctx, p.config); err != nil {
		return nil, err
	}
	defer applier.Close()
	return applier.Render(ctx)
}

// renderOptions are the flags of Flux's kustomize-controller that change a render.
func (p *Plan) renderOptions() (options kustomization.Options) {
	for _, deployment := range p.deployments() {
		if programOf(deployment) != kustomizeController {
			continue
		}
		for _, arg := range arguments(deployment) {
			if name, found := strings.CutPrefix(arg, "--sops-age-secret="); found {
				options.AgeSecret = client.ObjectKey{Namespace: p.Namespace, Name: name}
			}
			options.LenientSubstitution = options.LenientSubstitution || strings.Contains(arg, "StrictPostBuildSubstitutions=false")
		}
	}
	return options
}

// fluxIn returns the name of one of Flux's Deployments in a render, or nothing.
func (p *Plan) fluxIn(rendered *preview.Render) string {
	for _, object := range rendered.Objects {
		deployment := asDeployment(&unstructured.Unstructured{Object: object})
		if deployment != nil && (recognise.Flux(deployment) || p.hasFluxImage(deployment)) {
			return deployment.Name
		}
	}
	return ""
}

// hasFluxImage is for a patch that puts Flux's image into a Deployment with Winch's labels.
func (p *Plan) hasFluxImage(deployment *appsv1.Deployment) bool {
	if !recognise.Winch(deployment) || len(deployment.Spec.Template.Spec.Containers) == 0 {
		return false
	}
	image := manager(deployment).Image
	return slices.ContainsFunc(p.remaining, func(old *appsv1.Deployment) bool { return manager(old).Image == image }) ||
		strings.Contains(image, "fluxcd/") && !strings.HasPrefix(image, p.Install.Registry)
}

// push makes the commit, unless someone has changed the file since the plan. It returns the branch's tip.
func (c *commit) push(ctx context.Context) (string, error) {
	tip, _, err := c.repository.Update(ctx, "Replace Flux with Winch", func(files []git.File) ([]git.Edit, error) {
		now, _, err := gitrepo.Content(files, c.path)
		if err == nil && !bytes.Equal(now, c.old) && !bytes.Equal(now, c.content) {
			err = fmt.Errorf("%s has just been changed by someone else", c.path)
		}
		return []git.Edit{{Path: c.path, Content: c.content}}, err
	})
	return tip, err
}

// landed looks again after a push that failed, since only its answer may have been lost.
func (c *commit) landed(ctx context.Context) (landed bool, _ error) {
	ctx, cancel := afterFailure(ctx)
	defer cancel()
	err := c.repository.Read(ctx, func(_ string, files []git.File) error {
		now, _, err := gitrepo.Content(files, c.path)
		landed = bytes.Equal(now, c.content)
		return err
	})
	return landed, err
}
