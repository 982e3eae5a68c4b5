package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/winchcd/winch/cli/internal/gitrepo"
	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/git"
	"github.com/winchcd/winch/internal/text"
)

// The files of Winch's folder have Flux's names, so that a repository can move between the two.
const (
	componentsFile = "gotk-components.yaml"
	syncFile       = "gotk-sync.yaml"
)

const kustomizationText = `apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ` + componentsFile + `
  - ` + syncFile + "\n"

// plan is all that a run will write. Making one writes nothing.
type plan struct {
	options install.Options
	edits   []git.Edit
	// addsComponents and addsRoot say that the branch lacks the controllers, or the root or its source.
	addsComponents, addsRoot bool
	rendered
	login *login
}

func (b *Bootstrap) plan(ctx context.Context, files []git.File) (*plan, error) {
	p := &plan{}
	if err := b.checkNesting(files); err != nil {
		return nil, err
	}
	if err := b.planComponents(ctx, p, files); err != nil {
		return nil, err
	}
	if err := b.planSync(p, files); err != nil {
		return nil, err
	}
	// An existing one holds the user's patches.
	if !hasKustomization(files, b.folder()) {
		p.edits = append(p.edits, git.Edit{Path: path.Join(b.folder(), "kustomization.yaml"), Content: []byte(kustomizationText)})
	}
	var err error
	if p.rendered, err = b.render(ctx, files, p.edits); err != nil {
		return nil, err
	}
	if err := b.cluster.checkSameTarget(p.source, p.root, b.hostedURLs()); err != nil {
		return nil, err
	}
	if err := b.checkNothingPruned(p); err != nil {
		return nil, err
	}
	if p.unbuilt != nil {
		if b.cluster.hasApplied() && !b.canFollowGit(p) {
			return nil, fmt.Errorf("%s does not build here: %w\nnothing was changed, because this run must apply Winch's manifests itself, "+
				"and would undo the patches outside %s: mend the path, or run this where it builds", b.Path, p.unbuilt, b.folder())
		}
		b.Progress("warning: %s does not build here, so only the patches in %s count until the first sync: %v", b.Path, b.folder(), p.unbuilt)
	}
	if err := b.checkArgumentsKept(p); err != nil {
		return nil, err
	}
	if err := b.installer().CheckSignIn(ctx, p.components); err != nil {
		return nil, err
	}
	return p, nil
}

// readText returns a file of Winch's folder, or nothing if it is missing.
func (b *Bootstrap) readText(files []git.File, name string) (fullName string, content []byte, err error) {
	fullName = path.Join(b.folder(), name)
	if content, _, err = gitrepo.Content(files, fullName); err != nil {
		return fullName, nil, err
	}
	if content, err = text.Decode(content); err != nil {
		err = fmt.Errorf("%s: %w", fullName, err)
	}
	return fullName, content, err
}

func hasKustomization(files []git.File, folder string) bool {
	return slices.ContainsFunc(files, func(f git.File) bool {
		return path.Dir(f.Path) == folder && !f.Mode.IsDir() && slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(f.Path))
	})
}

func isBelow(name, folder string) bool { return folder == "." || strings.HasPrefix(name, folder+"/") }

// checkNesting refuses to put one cluster's folder within another's. Without a
// kustomization.yaml to choose, the outer cluster would apply the inner one's root over its own.
func (b *Bootstrap) checkNesting(files []git.File) error {
	for _, file := range files {
		if path.Base(file.Path) != componentsFile || path.Dir(file.Path) == b.folder() {
			continue
		}
		switch other := path.Dir(path.Dir(file.Path)); {
		case isBelow(file.Path, b.Path) && !hasKustomization(files, b.Path):
			return fmt.Errorf("--path %s holds another install, %s, which this cluster would apply too\n"+
				"nothing was changed: give each cluster a folder of its own, and check --namespace; for Flux, run `winch migrate flux`", b.Path, file.Path)
		case other != b.Path && isBelow(b.Path, other) && !hasKustomization(files, other):
			return fmt.Errorf("--path %s lies within %s, whose cluster (%s) would apply it too\n"+
				"nothing was changed: give each cluster a folder of its own", b.Path, other, file.Path)
		}
	}
	return nil
}

// hostedURLs are the addresses of Host's repository: for HTTP, and then those for SSH, the preferred one last.
func (b *Bootstrap) hostedURLs() []string {
	if b.Host == nil {
		return nil
	}
	urls := []string{b.Host.HTTPURL()}
	if b.hosted == nil {
		return urls
	}
	ssh, err := url.Parse(b.hosted.SSHURL)
	if err != nil || ssh.Scheme != "ssh" {
		return urls
	}
	live := ""
	if source := b.cluster.source; source != nil {
		live = b.chosenSSHHost(source.GetAnnotations(), field(source, "spec", "url"))
	}
	for _, host := range []string{live, ssh.Host, b.recordedSSHHost, b.SSHHostname} {
		if host != "" {
			ssh.Host = host
			urls = append(urls, ssh.String())
		}
	}
	return urls
}

// sshHostAnnotation on the GitRepository names the server for which --ssh-hostname chose the URL's host.
// Without it, another host may be another server, with a copy of the repository.
const sshHostAnnotation = "winch.dev/ssh-host-of"

// chosenSSHHost returns what an earlier --ssh-hostname put in a GitRepository, if anything.
func (b *Bootstrap) chosenSSHHost(annotations map[string]string, address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "ssh" || b.Host == nil || annotations[sshHostAnnotation] != b.Host.Hostname {
		return ""
	}
	return parsed.Host
}

// chooseURL returns the address for the cluster. It keeps the recorded one wherever that will do.
func (b *Bootstrap) chooseURL(recorded string) (string, error) {
	if b.Host == nil {
		if sameURL(recorded, b.URL) {
			return recorded, nil
		}
		return b.URL, nil
	}
	urls := b.hostedURLs()
	wanted := urls[len(urls)-1]
	switch auth := b.Access.TokenAuth; {
	case b.hosted == nil, auth != nil && *auth, auth == nil && b.SSHHostname == "" && isAmong(recorded, urls[:1]):
		wanted = urls[0]
	case len(urls) == 1:
		return "", errors.New(b.Host.String() + " has no SSH address: use --token-auth")
	}
	if isAmong(recorded, []string{wanted}) {
		return recorded, nil
	}
	return wanted, nil
}
